version: 1
name: fallback-type-never-boots
description: >
  A group's GPUs are time-sliced. What one instance type shows holds for the other too, which may never
  boot.
aws:
  groups:
    sys: {min: 1, max: 1, launchTemplate: {instanceType: t3.small}}
    g:
      mixedInstancesPolicy: {overrides: [{instanceType: g4dn.xlarge}, {instanceType: g4dn.2xlarge}]}
      launchTemplate:
        instanceType: g4dn.xlarge
        node: {allocatable: {nvidia.com/gpu: 8}, capacity: {nvidia.com/gpu: 8}}
      desired: 2
      max: 30
objects:
  - kind: Deployment
    metadata: {name: w}
    spec:
      template: {spec: {containers: [{resources: {requests: {nvidia.com/gpu: 1}}}]}}
      replicas: 16
timeline:
  - {wait: 30m}
  - {scale: {w: 32}}
  - {until: {pods: {w: {running: 32}}}, within: 10m}
expect: {groups: {g: {bought: 2}}}
