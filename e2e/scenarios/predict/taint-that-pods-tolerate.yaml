version: 1
name: taint-that-pods-tolerate
description: >
  Every GPU node has an undeclared taint, and their pods tolerate it by name. It is no accident, so no GPU
  node is added to test it for other pods.
aws:
  groups:
    sys: {min: 1, max: 1, launchTemplate: {instanceType: t3.small}}
    gpu:
      launchTemplate: {instanceType: p4d.24xlarge, node: {taints: ['nvidia.com/gpu=true:NoSchedule']}}
      desired: 5
    gen: {launchTemplate: {instanceType: m5.large, node: {}}, desired: 2, max: 2}
objects:
  - kind: Deployment
    metadata: {name: w}
    spec:
      template: {spec: {containers: [{resources: {requests: {cpu: 1500m}}}]}}
      replicas: 2
  - kind: Deployment
    metadata: {name: t}
    spec:
      template:
        spec:
          containers: [{resources: {requests: {nvidia.com/gpu: 8}}}]
          tolerations: [{key: nvidia.com/gpu, operator: Exists}]
      replicas: 5
timeline:
  - {wait: 1h}
  - {scale: {w: 4}}
  - {wait: 24h}
expect: {groups: {gpu: {bought: ..2}}}
