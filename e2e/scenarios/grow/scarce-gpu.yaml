version: 1
name: scarce-gpu
description: >
  A scarce GPU instance launches after the time allowed and never registers. The fault stays in its
  group: another grows and shrinks on time all the while.

aws:
  groups:
    general: {min: 1}
    gpu:
      tags: {k8s.io/cluster-autoscaler/node-template/taint/gpu: "true:NoSchedule"}
      launchTemplate: {instanceType: g4dn.12xlarge, node: {taints: ["gpu=true:NoSchedule"]}}

objects:
  - kind: Deployment
    metadata: {name: web}
    spec:
      replicas: 1
      template:
        spec:
          containers: [{resources: {requests: {cpu: 1500m}}}]
  - kind: Deployment
    metadata: {name: training}
    spec:
      replicas: 0
      template:
        spec:
          tolerations: [{key: gpu, operator: Exists}]
          containers:
            - resources:
                requests: {nvidia.com/gpu: "4"}
                limits: {nvidia.com/gpu: "4"}

timeline:
  - cloud: {slowLaunches: {group: gpu, delay: 17m}}
  - cloud: {neverRegister: {group: gpu}}
  - scale: {training: 1}
  - at: 16m
  - scale: {web: 2}
  - until: {pods: {web: {running: 2}}}
    within: 90s
  - at: 35m
  - scale: {web: 4}
  - until: {pods: {web: {running: 4}}}
    within: 90s
  - scale: {web: 1}
  - until: {groups: {general: {desired: 1}}}
    within: 15m
  - cloud: {recover: {}}
  - until: {pods: {training: {running: 1}}}
    within: 90m

expect:
  groups: {gpu: {highestDesired: 1}}
