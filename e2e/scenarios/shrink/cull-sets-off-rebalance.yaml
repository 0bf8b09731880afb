version: 1
name: cull-sets-off-rebalance
description: >
  One instance of a three-zone group never joins. Ending it with a decrement leaves the zones at
  3, 3 and 1, and AZRebalance then terminates a busy node. Scale-down guards against this; the cull must too.
aws:
  groups:
    general:
      max: 20
      zones: [eu-central-1a, eu-central-1b, eu-central-1c]
      instances: [{zone: eu-central-1a}, {zone: eu-central-1a}, {zone: eu-central-1b}, {zone: eu-central-1b}, {zone: eu-central-1c}]
objects:
  - kind: Deployment
    metadata: {name: db}
    spec:
      replicas: 5
      template:
        metadata: {annotations: {cluster-autoscaler.kubernetes.io/safe-to-evict: "false"}}
        spec:
          containers: [{resources: {requests: {cpu: 1500m}}}]
timeline:
  - cloud: {neverRegister: {group: general, for: 30s}}
  - scale: {db: 6}
  - wait: 2m
  - scale: {db: 8}
  - wait: 5m
  - scale: {db: 7}
  - wait: 20m
expect:
  pods: {db: {lost: 0}}
  groups: {general: {endedByCloud: 0}}
variants:
  whole-purchase:
    description: None of four joins. They are given back from the fullest zone each time, and none is replaced.
    timeline:
      - cloud: {neverRegister: {group: general}}
      - scale: {db: 9}
      - wait: 5m
      - scale: {db: 5}
      - wait: 20m
    expect:
      pods: {db: {lost: 0}}
      groups: {general: {desired: 5, launched: 4, endedByCloud: 0}}
  rebalancing-suspended:
    description: Without AZRebalance the instance is simply given back.
    aws: {groups: {general: {suspendedProcesses: [AZRebalance]}}}
    expect:
      pods: {db: {lost: 0}}
      groups: {general: {desired: 7, launched: 3, endedByCloud: 0}}
