version: 1
name: gpu-total-and-dra
description: >
  A limit on GPUs holds for those that only a DRA driver offers.
flags: ['--gpu-total=a10g:0:8']
aws:
  groups:
    general: {min: 1, desired: 1}
    b:
      tags: {k8s.io/cluster-autoscaler/node-template/label/k8s.amazonaws.com/accelerator: a10g}
      launchTemplate:
        instanceType: g5.12xlarge
        node: {labels: {k8s.amazonaws.com/accelerator: a10g}, allocatable: {nvidia.com/gpu: 0}}
objects:
  - kind: DeviceClass
    metadata: {name: gpu.nvidia.com}
    spec:
      selectors:
        - cel:
            expression: device.driver == 'gpu.nvidia.com' && device.attributes['gpu.nvidia.com'].type == 'gpu'
  - kind: ResourceClaimTemplate
    metadata: {name: c}
    spec:
      spec:
        devices: {requests: [{name: d, exactly: {deviceClassName: gpu.nvidia.com, count: 4}}]}
  - kind: Deployment
    metadata: {name: j}
    spec:
      replicas: 1
      template:
        spec:
          containers: [{resources: {requests: {cpu: 100m}}}]
          resourceClaims: [{name: d, resourceClaimTemplateName: c}]
timeline:
  - {wait: 40m}
  - {scale: {j: 5}}
  - {wait: 30m}
expect: {groups: {b: {bought: 2}}}
draDrivers:
  - group: b
    driver: gpu.nvidia.com
    count: 4
    after: 20s
    device:
      attributes:
        type: {string: gpu}
        productName: {string: NVIDIA A10G}
        architecture: {string: Ampere}
      capacity: {memory: {value: 22Gi}}
