version: 1
name: pauses
description: >
  A scale-up pauses scale-down in its own group only, so an idle node elsewhere goes on time.

aws:
  groups:
    general: {desired: 1}
    batch:
      tags: {k8s.io/cluster-autoscaler/node-template/label/pool: batch}
      launchTemplate: {instanceType: m5.large, node: {labels: {pool: batch}}}

objects:
  - kind: Deployment
    metadata: {name: worker}
    spec:
      replicas: 0
      template:
        spec:
          nodeSelector: {pool: batch}
          containers: [{resources: {requests: {cpu: 1500m}}}]

timeline:
  - wait: 8m
  - scale: {worker: 1}
  - wait: 3m

expect: {groups: {general: {desired: 0}, batch: {desired: 1}}}

variants:
  cluster-wide:
    description: As in Cluster Autoscaler by default, it pauses every group.
    flags: [--scale-down-delay-type-local=false]
    timeline:
      - wait: 8m
      - scale: {worker: 1}
      - wait: 9m50s
      - expect: {nodes: {general-1: {present: true, tainted: false, reason: "after a scale-up"}}}
      - wait: 1m
  failing-group:
    description: A group that cannot launch holds no idle node that its pods could not use.
    first: [{cloud: {noCapacity: {group: batch}}}]
    expect: {groups: {general: {desired: 0}}, pods: {worker: {pending: 1}}}
  after-a-removal:
    description: Removals are spaced out by the delay.
    flags: [--scale-down-delay-after-delete=5m, --max-scale-down-parallelism=1]
    aws: {groups: {general: {desired: 2}}}
    timeline:
      - wait: 14m
      - expect: {groups: {general: {desired: 1}}, nodes: {general-1: {reason: after a removal}}}
      - wait: 2m
    expect: {groups: {general: {desired: 0}}}
