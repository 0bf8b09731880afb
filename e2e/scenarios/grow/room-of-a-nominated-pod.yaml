version: 1
name: room-of-a-nominated-pod
description: >
  An urgent pod waits for a slow victim, and no node can be added for it. The scheduler keeps its room
  from a lesser pod, which therefore needs a node at once.

aws:
  groups:
    workers:
      desired: 1
      max: 1
      launchTemplate: {node: {labels: {pool: workers}}}
    general: {desired: 0}

objects:
  - {kind: PriorityClass, metadata: {name: urgent}, value: 1000}
  - kind: Deployment
    metadata: {name: worker}
    spec:
      replicas: 1
      template:
        metadata: {annotations: {sim.plimsoll.dev/shutdown-time: 20m}}
        spec:
          nodeSelector: {pool: workers}
          terminationGracePeriodSeconds: 1200
          containers: [{resources: {requests: {cpu: 1500m}}}]
  - kind: Deployment
    metadata: {name: checkout}
    spec:
      replicas: 0
      template:
        spec:
          nodeSelector: {pool: workers}
          priorityClassName: urgent
          containers: [{resources: {requests: {cpu: 1500m}}}]
  - kind: Deployment
    metadata: {name: web}
    spec: {replicas: 0, template: {spec: {containers: [{resources: {requests: {cpu: 300m}}}]}}}

timeline:
  - wait: 1m
  - scale: {checkout: 1}
  - wait: 2m
  - scale: {web: 1}
  - until: {pods: {web: {running: 1}}}
    within: 2m
