version: 1
name: termination-during-a-rebalance
description: >
  The zones are uneven, and reads hide the instance that AZRebalance has just launched. Desired capacity is
  not lowered under it, as AWS would then scale in by its own choice.
flags: [--scale-down-unneeded-time=1m]
aws:
  groups:
    general:
      zones: [eu-central-1a, eu-central-1b]
      terminationPolicy: NewestInstance
      instances: [{zone: eu-central-1a}, {zone: eu-central-1a}, {zone: eu-central-1a}, {zone: eu-central-1a}]
objects:
  - kind: Deployment
    metadata: {name: db}
    spec:
      replicas: 3
      template:
        metadata: {annotations: {cluster-autoscaler.kubernetes.io/safe-to-evict: "false"}}
        spec:
          containers: [{resources: {requests: {cpu: 1500m}}}]
timeline:
  - cloud: {noCapacity: {zone: eu-central-1b, for: 30s}}
  - cloud: {laggingReads: {lag: 8s}}
  - wait: 5m
