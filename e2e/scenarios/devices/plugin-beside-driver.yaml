version: 1
name: plugin-beside-driver
description: >
  One GPU group still runs the device plugin, and publishes nothing. Claims go to the other within
  minutes.
aws:
  groups:
    general: {min: 1, desired: 1}
    b: {tags: {}, launchTemplate: {instanceType: g5.xlarge, node: {labels: {}}}}
    c:
      tags: {}
      launchTemplate: {instanceType: g5.2xlarge, node: {labels: {}, allocatable: {nvidia.com/gpu: 0}}}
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
      spec: {devices: {requests: [{name: d, exactly: {deviceClassName: gpu.nvidia.com}}]}}
  - kind: Deployment
    metadata: {name: j}
    spec:
      replicas: 6
      template:
        spec:
          containers: [{resources: {requests: {cpu: 100m}}}]
          resourceClaims: [{name: d, resourceClaimTemplateName: c}]
timeline:
  - {until: {pods: {j: {running: 6}}}, within: 8m}
expect: {groups: {b: {bought: ..6}}, pods: {j: {running: 6}}}
draDrivers:
  - group: c
    driver: gpu.nvidia.com
    count: 1
    after: 20s
    device:
      attributes:
        type: {string: gpu}
        productName: {string: NVIDIA A10G}
        architecture: {string: Ampere}
      capacity: {memory: {value: 22Gi}}
