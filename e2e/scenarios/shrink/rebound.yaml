version: 1
name: rebound
description: >
  A node is bought for a workload just after one of its pods was moved. Its other pods are then left
  alone for a while, so that draining and buying cannot follow each other for ever.

aws:
  groups:
    general: {desired: 4}

objects:
  - kind: Deployment
    metadata: {name: base}
    spec:
      replicas: 2
      template:
        spec:
          containers: [{resources: {requests: {cpu: 1000m}}}]
  - kind: Deployment
    metadata: {name: web}
    spec:
      replicas: 2
      template:
        metadata: {annotations: {sim.plimsoll.dev/shutdown-time: 25s}}
        spec:
          containers: [{resources: {requests: {cpu: 300m}}, ports: [{containerPort: 80, hostPort: 80}]}]

placement:
  base: {general-1: 1, general-2: 1}
  web: {general-3: 1, general-4: 1}

timeline:
  - until: {pods: {web: {evicted: 1}}}
    within: 11m
  - scale: {web: 4}
  - wait: 4m
  - expect: {nodes: {general-3: {reason: needed a new node when last moved}}}
  - wait: 2m

expect: {nodes: {general-3: {reason: fits no other node}}}
