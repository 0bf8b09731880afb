version: 1
name: request-comes-before-buffer
description: >
  A request needs all of a group, of which a buffer keeps half free.
flags:
  - --capacity-buffer-controller-enabled
  - --capacity-buffer-pod-injection-enabled
  - --enable-provisioning-requests
aws:
  groups:
    general: {min: 1, desired: 1}
    b:
      tags: {k8s.io/cluster-autoscaler/node-template/label/pool: batch}
      launchTemplate: {instanceType: g5.xlarge, node: {labels: {pool: batch}}}
      max: 4
objects:
  - kind: PodTemplate
    metadata: {name: w}
    template:
      metadata: {labels: {}}
      spec:
        containers: [{resources: {requests: {cpu: 100m}, limits: {nvidia.com/gpu: 1}}}]
        nodeSelector: {pool: batch}
  - kind: CapacityBuffer
    metadata: {name: spare}
    spec: {podTemplateRef: {name: w}, replicas: 2}
timeline:
  - {wait: 10m}
  - apply:
      - kind: ProvisioningRequest
        metadata: {name: r}
        spec:
          provisioningClassName: best-effort-atomic-scale-up.autoscaling.x-k8s.io
          podSets: [{podTemplateRef: {name: w}, count: 4}]
  - {wait: 9m}
expect: {events: [Provisioned=True]}
