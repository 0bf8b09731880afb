version: 1
name: mig-from-zero
description: >
  A group that has never had a node publishes MIG devices. Whole GPUs are only a guess, so one node is
  tried.
aws:
  groups:
    general: {min: 1, desired: 1}
    b:
      tags: {}
      launchTemplate: {instanceType: p4d.24xlarge, node: {labels: {}, allocatable: {nvidia.com/gpu: 0}}}
objects:
  - kind: DeviceClass
    metadata: {name: gpu.nvidia.com}
    spec:
      selectors:
        - cel:
            expression: device.driver == 'gpu.nvidia.com' && device.attributes['gpu.nvidia.com'].type == 'gpu'
  - kind: DeviceClass
    metadata: {name: mig.nvidia.com}
    spec:
      selectors:
        - cel:
            expression: device.driver == 'gpu.nvidia.com' && device.attributes['gpu.nvidia.com'].type == 'mig'
  - kind: ResourceClaimTemplate
    metadata: {name: c}
    spec:
      spec:
        devices:
          requests:
            - name: d
              exactly:
                deviceClassName: mig.nvidia.com
                selectors: [{cel: {expression: 'device.attributes[''gpu.nvidia.com''].profile == ''1g.5gb'''}}]
  - kind: Deployment
    metadata: {name: j}
    spec:
      replicas: 10
      template:
        spec:
          containers: [{resources: {requests: {cpu: 100m}}}]
          resourceClaims: [{name: d, resourceClaimTemplateName: c}]
timeline:
  - {wait: 40m}
expect: {pods: {j: {running: 10}}}
unpredictable: [b]
draDrivers:
  - group: b
    driver: gpu.nvidia.com
    count: 56
    after: 20s
    device:
      attributes:
        type: {string: mig}
        productName: {string: NVIDIA A10G}
        architecture: {string: Ampere}
        profile: {string: 1g.5gb}
      capacity: {memory: {value: 22Gi}}
