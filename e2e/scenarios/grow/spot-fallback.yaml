version: 1
name: spot-fallback
description: >
  Three Spot groups are preferred to three On-Demand ones, and there is no Spot capacity. Each
  failure is acted on in seconds, and no failed group is tried again before On-Demand is.

flags: [--expander=priority, --max-node-provision-time=5m]

aws:
  groups:
    spot-a: {zones: [eu-central-1a], launchTemplate: {spot: true}}
    spot-b: {zones: [eu-central-1b], launchTemplate: {spot: true}}
    spot-c: {zones: [eu-central-1c], launchTemplate: {spot: true}}
    on-demand-a: {zones: [eu-central-1a]}
    on-demand-b: {zones: [eu-central-1b]}
    on-demand-c: {zones: [eu-central-1c]}

objects:
  - kind: ConfigMap
    metadata: {name: cluster-autoscaler-priority-expander, namespace: kube-system}
    data: {priorities: "{50: [^spot-], 40: [^on-demand-]}"}
  - kind: Deployment
    metadata: {name: web}
    spec:
      replicas: 0
      template:
        spec:
          containers: [{resources: {requests: {cpu: 1500m}}}]

timeline:
  - cloud: {noCapacity: {group: spot-a}}
  - cloud: {noCapacity: {group: spot-b}}
  - cloud: {noCapacity: {group: spot-c}}
  - scale: {web: 4}
  # AWS takes up to 6 seconds to show each failure, and Plimsoll has 10 to act on it.
  - until: {total: {scaleUps: 4}}
    within: 50s
  - until: {pods: {web: {running: 4}}}
    within: 2m
  - wait: 30m

expect:
  groups: {spot-a: {scaleUps: 1}, spot-b: {scaleUps: 1}, spot-c: {scaleUps: 1}}
  total: {launched: 4}

variants:
  silent-failures:
    description: AWS records no failure. The first group's backoff ends while the others time out.
    timeline:
      - cloud: {noCapacity: {group: spot-a, cause: silent}}
      - cloud: {noCapacity: {group: spot-b, cause: silent}}
      - cloud: {noCapacity: {group: spot-c, cause: silent}}
      - scale: {web: 4}
      - until: {pods: {web: {running: 4}}}
        within: 18m

  other-failures:
    timeline:
      - cloud: {noCapacity: {group: spot-a, status: Cancelled}}
      - cloud: {noCapacity: {group: spot-b, cause: spotPrice}}
      - cloud: {noCapacity: {group: spot-c, cause: quota}}
      - scale: {web: 4}
      - until: {pods: {web: {running: 4}}}
        within: 3m
