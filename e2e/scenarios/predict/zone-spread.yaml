version: 1
name: zone-spread
description: >
  A three-zone group has nodes in two zones, and another group has one in the third. A workload that
  is tied to the first group and spread over zones needs a node of its own in the third.

aws:
  groups:
    apps:
      desired: 2
      zones: [eu-central-1a, eu-central-1b, eu-central-1c]
      instances: [{zone: eu-central-1a}, {zone: eu-central-1b}]
      launchTemplate: {node: {labels: {pool: apps}}}
    other: {min: 1, max: 1, zones: [eu-central-1c]}

objects:
  - kind: Deployment
    metadata: {name: web}
    spec:
      replicas: 2
      template:
        spec:
          nodeSelector: {pool: apps}
          topologySpreadConstraints:
            - topologyKey: topology.kubernetes.io/zone
              maxSkew: 1
              whenUnsatisfiable: DoNotSchedule
              labelSelector: {matchLabels: {app: web}}
              nodeAffinityPolicy: Ignore
          containers: [{resources: {requests: {cpu: 200m}}}]

timeline:
  - wait: 1m
  - scale: {web: 3}
  - until: {pods: {web: {running: 3}}}
    within: 5m

expect:
  groups: {apps: {scaleUps: 1, bought: 1}}

variants:
  third-zone-has-no-capacity:
    description: AWS launches in the other zones instead. The attempts are bounded, and the misses returned.
    timeline:
      - cloud: {noCapacity: {zone: eu-central-1c}}
      - scale: {web: 3}
      - until: {groups: {apps: {launched: 1..}}}
        within: 5m
      - until: {groups: {apps: {removed: 1..}}}
        within: 1h
      - at: 2h
    expect:
      groups: {apps: {highestDesired: ..8, bought: ..12, endedByCloud: 0}}
      pods: {web: {running: 2, pending: 1, lost: 0}}
