version: 1
name: buffer-for-a-deployment
description: >
  A buffer keeps room for more of a Deployment's pods.
flags: [--capacity-buffer-controller-enabled, --capacity-buffer-pod-injection-enabled]
aws:
  groups:
    general: {min: 1, desired: 1}
    b:
      tags: {k8s.io/cluster-autoscaler/node-template/label/pool: batch}
      launchTemplate: {instanceType: g5.xlarge, node: {labels: {pool: batch}}}
objects:
  - kind: Deployment
    metadata: {name: j}
    spec:
      replicas: 2
      template:
        spec:
          containers: [{resources: {requests: {cpu: 100m}, limits: {nvidia.com/gpu: 1}}}]
          nodeSelector: {pool: batch}
  - kind: CapacityBuffer
    metadata: {name: spare}
    spec: {scalableRef: {apiGroup: apps, kind: Deployment, name: j}, replicas: 2}
timeline:
  - {wait: 30m}
expect: {groups: {b: {desired: 4}}}
