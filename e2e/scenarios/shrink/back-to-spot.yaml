version: 1
name: back-to-spot
description: >
  Spot has no capacity, so four pods start On-Demand. Once Spot is back their work returns to it, at
  no more than two nodes an hour, also across a restart.

flags: [--expander=priority, --consolidate, --consolidation-max-nodes-per-hour=2]

aws:
  groups:
    spot: {launchTemplate: {instanceType: m5.large, spot: true}}
    on-demand: {launchTemplate: {instanceType: m5.large}}

objects:
  - kind: ConfigMap
    metadata: {name: cluster-autoscaler-priority-expander, namespace: kube-system}
    data: {priorities: "{20: [spot], 10: [on-demand]}"}
  - kind: Deployment
    metadata: {name: web}
    spec:
      replicas: 0
      template:
        spec:
          containers: [{resources: {requests: {cpu: 1500m}}}]

timeline:
  - cloud: {noCapacity: {group: spot}}
  - scale: {web: 4}
  - wait: 1h
  - expect: {pods: {web: {running: 4, evicted: 0, onlyOn: [on-demand]}}}
  - cloud: {recover: {}}
  - until: {groups: {on-demand: {removed: 2}}}
    within: 45m
  - plimsoll: restart
  - hold: {pods: {web: {evicted: 2}}}
    for: 45m
  - wait: 2h

expect:
  groups:
    on-demand: {desired: 0}
    spot: {desired: 4}
  pods:
    web: {running: 4, evicted: 4, onlyOn: [spot]}
