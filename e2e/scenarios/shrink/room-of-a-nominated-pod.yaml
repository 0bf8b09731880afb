version: 1
name: room-of-a-nominated-pod
description: >
  A pod is nominated to a node whose victim is slow to stop, so a node is bought for it. Until that
  comes, the scheduler keeps the nominated room, and no drained pod may count on it.
flags: [--scale-down-unneeded-time=1m, --scale-down-delay-after-add=0s]
aws:
  groups:
    large: {desired: 1, launchTemplate: [{instanceType: m5.xlarge, node: {bootTime: 8m, labels: {size: large}}}]}
    small: {desired: 1, max: 1, launchTemplate: [{instanceType: m5.large, node: {labels: {size: small}}}]}
objects:
  - {kind: PriorityClass, metadata: {name: high}, value: 1000}
  - kind: Deployment
    metadata: {name: worker}
    spec:
      replicas: 1
      template:
        metadata: {annotations: {sim.plimsoll.dev/shutdown-time: 20m}}
        spec:
          nodeSelector: {size: large}
          terminationGracePeriodSeconds: 1200
          containers: [{resources: {requests: {cpu: 2}}}]
  - kind: Deployment
    metadata: {name: web}
    spec: {replicas: 1, template: {spec: {containers: [{resources: {requests: {cpu: 700m}}}]}}}
  - kind: Deployment
    metadata: {name: checkout}
    spec: {replicas: 0, template: {spec: {priorityClassName: high, containers: [{resources: {requests: {cpu: 3500m}}}]}}}
timeline:
  - scale: {checkout: 1}
  - hold: {total: {evicted: 0}}
    for: 7m
