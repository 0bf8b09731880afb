version: 1
name: gpu-total-and-mig
description: >
  A limit on GPUs does not count their MIG slices.
flags: ['--gpu-total=a100:0:16']
aws:
  groups:
    general: {min: 1, desired: 1}
    b:
      tags:
        k8s.io/cluster-autoscaler/node-template/label/k8s.amazonaws.com/accelerator: a100
        k8s.io/cluster-autoscaler/node-template/resources/nvidia.com/mig-1g.5gb: '56'
      launchTemplate:
        instanceType: p4d.24xlarge
        node:
          labels: {k8s.amazonaws.com/accelerator: a100}
          allocatable: {nvidia.com/gpu: 0, nvidia.com/mig-1g.5gb: 56}
objects:
  - kind: Deployment
    metadata: {name: j}
    spec:
      replicas: 1
      template: {spec: {containers: [{resources: {limits: {nvidia.com/mig-1g.5gb: 50}}}]}}
timeline:
  - {wait: 40m}
  - {scale: {j: 2}}
  - {wait: 30m}
expect: {groups: {b: {bought: 2}}}
