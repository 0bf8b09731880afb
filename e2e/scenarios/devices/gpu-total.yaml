version: 1
name: gpu-total
description: The limit allows two nodes of four GPUs, and the minimum keeps one.
flags: ["--gpu-total=a10g:4:10"]
aws:
  groups:
    general: {min: 1, desired: 1}
    gpu:
      tags: {k8s.io/cluster-autoscaler/node-template/label/k8s.amazonaws.com/accelerator: a10g}
      launchTemplate: {instanceType: g5.12xlarge, node: {labels: {k8s.amazonaws.com/accelerator: a10g}}}
objects:
  - kind: Deployment
    metadata: {name: train}
    spec: {replicas: 4, template: {spec: {containers: [{resources: {limits: {nvidia.com/gpu: 4}}}]}}}
timeline:
  - wait: 30m
  - expect: {pods: {train: {running: 2, reason: max cluster a10g limit reached}}}
  - scale: {train: 0}
  - wait: 1h
expect: {groups: {gpu: {bought: 2, desired: 1}}}
variants:
  another-type:
    flags: ["--gpu-total=t4:4:10"]
    timeline: [{wait: 30m}]
    expect: {pods: {train: {running: 4}}}
