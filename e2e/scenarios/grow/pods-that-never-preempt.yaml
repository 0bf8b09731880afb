version: 1
name: pods-that-never-preempt
description: >
  Pause pods of low priority hold spare room, but the real pods may not preempt. They cannot have
  that room, so they get a node at once.

aws:
  groups:
    general: {desired: 2}

objects:
  - {kind: PriorityClass, metadata: {name: spare}, value: -1}
  - {kind: PriorityClass, metadata: {name: patient}, value: 100, preemptionPolicy: Never}
  - kind: Deployment
    metadata: {name: pause}
    spec:
      replicas: 2
      template:
        spec:
          priorityClassName: spare
          containers: [{resources: {requests: {cpu: 1500m}}}]
  - kind: Deployment
    metadata: {name: web}
    spec:
      replicas: 0
      template:
        spec:
          priorityClassName: patient
          containers: [{resources: {requests: {cpu: 1500m}}}]

timeline:
  - wait: 1m
  - scale: {web: 1}
  - until: {groups: {general: {desired: 3}}}
    within: 5s
  - until: {pods: {web: {running: 1}, pause: {running: 2}}}
    within: 3m

expect:
  total: {scaleUps: 1}

variants:
  expendable-pause-pods:
    description: Below the cutoff the pause pods count for nothing, yet they still hold the room.
    objects: [{kind: PriorityClass, metadata: {name: spare}, value: -100}]

  preemption-allowed:
    description: The real pod takes the room, and the node is bought for the pause pod that it displaced.
    objects: [{kind: PriorityClass, metadata: {name: patient}, preemptionPolicy: null}]
