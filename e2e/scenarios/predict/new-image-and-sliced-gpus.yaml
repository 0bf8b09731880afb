version: 1
name: new-image-and-sliced-gpus
description: >
  Nodes of the last image held eight times the predicted GPUs. One node shows whether the new image's do,
  before the rest are added.
aws:
  groups:
    sys: {min: 1, max: 1, launchTemplate: {instanceType: t3.small}}
    gpu:
      launchTemplate:
        instanceType: g4dn.xlarge
        node: {allocatable: {nvidia.com/gpu: 8}, capacity: {nvidia.com/gpu: 8}}
      max: 30
      desired: 2
objects:
  - kind: Deployment
    metadata: {name: w}
    spec:
      template: {spec: {containers: [{resources: {requests: {nvidia.com/gpu: 1}}}]}}
      replicas: 16
timeline:
  - {wait: 40m}
  - cloud:
      newTemplateVersion:
        group: gpu
        template:
          instanceType: g4dn.xlarge
          node: {allocatable: {nvidia.com/gpu: 8}, capacity: {nvidia.com/gpu: 8}}
  - {wait: 5m}
  - {scale: {w: 32}}
  - {until: {pods: {w: {running: 32}}}, within: 15m}
expect: {groups: {gpu: {bought: ..2}}}
