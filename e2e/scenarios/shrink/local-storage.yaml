version: 1
name: local-storage
description: >
  An injected sidecar gives a pod an emptyDir, which keeps its node. An event on the node names the
  pod and the volume.

aws:
  groups:
    general: {desired: 2}

objects:
  - kind: Pod
    metadata: {name: database}
    spec:
      containers: [{resources: {requests: {cpu: 1000m}}}]
  - kind: Deployment
    metadata: {name: web}
    spec:
      replicas: 1
      template:
        spec:
          volumes: [{name: mesh-config, emptyDir: {}}]
          containers: [{resources: {requests: {cpu: 300m}}}]

placement:
  database: {general-1: 1}
  web: {general-2: 1}

timeline:
  - wait: 30m

expect:
  nodes:
    general-2: {present: true, reason: pod default/web}
  events: [keeps data on the node in volume mesh-config]

variants:
  volume-exempted:
    description: The pod's annotation says that the volume may be lost.
    objects:
      - kind: Deployment
        metadata: {name: web}
        spec: {template: {metadata: {annotations: {cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes: mesh-config}}}}
    expect: {nodes: {general-2: {present: false}}, pods: {web: {running: 1, evicted: 1, lost: 0}}}
  flag-off:
    description: No local volume keeps a node.
    flags: [--skip-nodes-with-local-storage=false]
    expect: {nodes: {general-2: {present: false}}, pods: {web: {running: 1, evicted: 1, lost: 0}}}
  in-memory:
    description: An emptyDir in memory is not local storage.
    objects:
      - kind: Deployment
        metadata: {name: web}
        spec: {template: {spec: {volumes: [{name: mesh-config, emptyDir: {medium: Memory}}]}}}
    expect: {nodes: {general-2: {present: false}}, pods: {web: {running: 1, evicted: 1, lost: 0}}}
