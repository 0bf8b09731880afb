version: 1
name: drain-by-devices
description: >
  Two nodes have four GPUs each, and next to no CPU is in use. The node with one GPU claimed is
  drained, as the other has one free.
aws:
  groups:
    gpu: {desired: 2, launchTemplate: {instanceType: g5.12xlarge, node: {allocatable: {nvidia.com/gpu: 0}}}}
draDrivers:
  - group: gpu
    driver: gpu.nvidia.com
    count: 4
    device:
      attributes: {type: {string: gpu}, productName: {string: NVIDIA A10G}, architecture: {string: Ampere}}
      capacity: {memory: {value: 22Gi}}
objects:
  - kind: DeviceClass
    metadata: {name: gpu.nvidia.com}
    spec: {selectors: [{cel: {expression: "device.driver == 'gpu.nvidia.com'"}}]}
  - kind: ResourceClaimTemplate
    metadata: {name: one-gpu}
    spec:
      spec:
        devices:
          requests:
            - name: device
              exactly:
                deviceClassName: gpu.nvidia.com
  - kind: Deployment
    metadata: {name: infer}
    spec:
      replicas: 4
      template:
        spec:
          resourceClaims: [{name: device, resourceClaimTemplateName: one-gpu}]
          containers: [{resources: {requests: {cpu: 100m}, claims: [{name: device}]}}]
placement: {infer: {gpu-1: 3, gpu-2: 1}}
timeline: [{wait: 1h}]
expect:
  pods: {infer: {running: 4, evicted: 1, onlyOn: [gpu-1]}}
  nodes: {gpu-1: {reason: gpu.nvidia.com}}
  total: {bought: 0}
variants:
  no-free-device:
    objects: [{kind: Deployment, metadata: {name: infer}, spec: {replicas: 5}}]
    placement: {infer: {gpu-1: 4, gpu-2: 1}}
    expect: {total: {nodes: 2, evicted: 0}}
  busy-by-devices:
    description: Both would fit one node, but each is above the GPU threshold.
    flags: [--scale-down-gpu-utilization-threshold=0.3]
    placement: {infer: {gpu-1: 2, gpu-2: 2}}
    expect: {total: {nodes: 2, evicted: 0}}
