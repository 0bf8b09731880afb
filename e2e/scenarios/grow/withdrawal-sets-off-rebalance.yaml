version: 1
name: withdrawal-sets-off-rebalance
description: >
  One zone has no capacity, so the other has got ahead. Unfilled demand would go to the thin zone once it
  has capacity again. Withdrawing it would leave AZRebalance to even out the zones by terminating a busy node.
flags: [--aws-protect-during-withdrawal, --scale-down-enabled=false]
aws:
  deniedActions: []
  groups:
    general: {zones: [eu-central-1a, eu-central-1b], instances: [{zone: eu-central-1a}]}
objects:
  - kind: Deployment
    metadata: {name: web}
    spec:
      replicas: 1
      template:
        spec:
          containers: [{resources: {requests: {cpu: 1500m}}}]
timeline:
  - cloud: {noCapacity: {zone: eu-central-1b, for: 10m}}
  - scale: {web: 2}
  - until: {pods: {web: {running: 2}}}
    within: 2m
  - cloud: {noCapacity: {zone: eu-central-1a, for: 12m}}
  - wait: 4m
  - scale: {web: 3}
  - wait: 1m
  - scale: {web: 2}
  - wait: 15m
expect:
  pods: {web: {lost: 0}}
  groups: {general: {endedByCloud: 0, bought: 2}}
