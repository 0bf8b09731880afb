version: 1
name: claims-from-zero
description: >
  Three pods each claim an Ampere GPU with enough memory. No GPU node has ever run, and the driver
  publishes a node's devices a while after it is Ready. The right group grows once, and returns to zero.
rigs: [virtual, local]
flags:
  - --scan-interval=2s
  - --scale-down-unneeded-time=5s
  - --scale-down-delay-after-add=5s
aws:
  timing: {reaction: 1s, pending: 1s, boot: 5s, terminating: 2s}
  groups:
    general: {min: 1, desired: 1}
    a10g: {launchTemplate: {instanceType: g5.xlarge, node: {allocatable: {nvidia.com/gpu: 0}}}}
    t4: {launchTemplate: {instanceType: g4dn.xlarge, node: {allocatable: {nvidia.com/gpu: 0}}}}
draDrivers:
  - group: a10g
    driver: gpu.nvidia.com
    count: 1
    after: 8s
    device:
      attributes: {type: {string: gpu}, productName: {string: NVIDIA A10G}, architecture: {string: Ampere}}
      capacity: {memory: {value: 22Gi}}
  - group: t4
    driver: gpu.nvidia.com
    count: 1
    device:
      attributes: {type: {string: gpu}, productName: {string: Tesla T4}, architecture: {string: Turing}}
      capacity: {memory: {value: 15Gi}}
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
                selectors: [{cel: {expression: "device.attributes['gpu.nvidia.com'].architecture == 'Ampere' && device.capacity['gpu.nvidia.com'].memory.isGreaterThan(quantity('20Gi'))"}}]
  - kind: Deployment
    metadata: {name: train}
    spec:
      replicas: 3
      template:
        spec:
          resourceClaims: [{name: device, resourceClaimTemplateName: one-gpu}]
          containers: [{resources: {requests: {cpu: 100m}, claims: [{name: device}]}}]
timeline:
  - until: {pods: {train: {running: 3, onlyOn: [a10g]}}}
    within: 3m
  - hold: {groups: {a10g: {desired: 3}}}
    for: 15s
  - scale: {train: 0}
  - until: {groups: {a10g: {desired: 0, instances: 0}}}
    within: 3m
expect:
  groups: {a10g: {scaleUps: 1, bought: 3}}
  total: {bought: 3, evicted: 0}
variants:
  slow-driver:
    description: Nodes that are Ready and have no slice yet are still on their way.
    draDrivers:
      - group: a10g
        driver: gpu.nvidia.com
        count: 1
        after: 100s
        device:
          attributes: {type: {string: gpu}, productName: {string: NVIDIA A10G}, architecture: {string: Ampere}}
          capacity: {memory: {value: 22Gi}}
  extended-resource:
    description: The class serves plain `nvidia.com/gpu`. That no node lists it teaches nothing against the group.
    aws: {groups: {t4: {max: 0}}}
    objects:
      - {kind: DeviceClass, metadata: {name: gpu.nvidia.com}, spec: {extendedResourceName: nvidia.com/gpu}}
      - kind: Deployment
        metadata: {name: train}
        spec: {template: {spec: {resourceClaims: null, containers: [{resources: {limits: {nvidia.com/gpu: 1}}}]}}}
    timeline:
      - until: {pods: {train: {running: 3}}}
        within: 3m
      - wait: 1h
      - scale: {train: 5}
      - until: {pods: {train: {running: 5}}}
        within: 3m
    expect: {groups: {a10g: {scaleUps: 2, bought: 5, removed: 0}}}
  attribute-that-only-nodes-show:
    description: No table has the brand, so one node is tried, and the rest follow it.
    aws: {groups: {t4: {max: 0}}}
    draDrivers: [{group: a10g, driver: gpu.nvidia.com, count: 1, after: 8s, device: {attributes: {brand: {string: Nvidia}}}}]
    objects:
      - kind: ResourceClaimTemplate
        metadata: {name: one-gpu}
        spec:
          spec:
            devices:
              requests:
                - name: device
                  exactly:
                    deviceClassName: gpu.nvidia.com
                    selectors: [{cel: {expression: "device.attributes['gpu.nvidia.com'].brand == 'Nvidia'"}}]
    timeline:
      - until: {pods: {train: {running: 3}}}
        within: 10m
    expect: {groups: {a10g: {scaleUps: 2, bought: 3}}}
  no-such-gpu:
    objects:
      - kind: ResourceClaimTemplate
        metadata: {name: one-gpu}
        spec:
          spec:
            devices:
              requests:
                - name: device
                  exactly:
                    deviceClassName: gpu.nvidia.com
                    selectors: [{cel: {expression: "device.attributes['gpu.nvidia.com'].architecture == 'Hopper'"}}]
    timeline: [{wait: 1h}]
    expect: {pods: {train: {pending: 3, reason: cannot allocate all claims}}, total: {bought: 0}}
  malformed-selector:
    description: It stops only the pods that have it.
    objects:
      - kind: ResourceClaimTemplate
        metadata: {name: broken}
        spec:
          spec:
            devices:
              requests:
                - name: device
                  exactly:
                    deviceClassName: gpu.nvidia.com
                    selectors: [{cel: {expression: "device.driver =="}}]
      - kind: Deployment
        metadata: {name: typo}
        spec:
          replicas: 1
          template:
            spec:
              resourceClaims: [{name: device, resourceClaimTemplateName: broken}]
              containers: [{resources: {requests: {cpu: 100m}, claims: [{name: device}]}}]
    expect: {pods: {typo: {pending: 1, reason: is malformed}}, total: {bought: 3}}
  driver-never-starts:
    description: A few nodes show that the group has no devices, and then they go.
    draDrivers: []
    timeline: [{wait: 1h}]
    expect: {pods: {train: {pending: 3}}, groups: {a10g: {bought: 3..7, desired: ..1}}}
