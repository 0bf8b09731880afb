version: 1
name: booking-is-used-once
description: >
  A job has used its booking and finished. The next request gets the same nodes.
flags: [--enable-provisioning-requests]
aws:
  groups:
    general: {min: 1, desired: 1}
    b:
      tags: {k8s.io/cluster-autoscaler/node-template/label/pool: batch}
      launchTemplate: {instanceType: g5.xlarge, node: {labels: {pool: batch}}}
      max: 20
objects:
  - kind: PodTemplate
    metadata: {name: w}
    template:
      metadata: {labels: {}}
      spec:
        containers: [{resources: {requests: {cpu: 100m}, limits: {nvidia.com/gpu: 1}}}]
        nodeSelector: {pool: batch}
  - kind: ProvisioningRequest
    metadata: {name: r}
    spec:
      provisioningClassName: best-effort-atomic-scale-up.autoscaling.x-k8s.io
      podSets: [{podTemplateRef: {name: w}, count: 4}]
  - kind: Deployment
    metadata: {name: j}
    spec:
      replicas: 0
      template:
        spec:
          containers: [{resources: {requests: {cpu: 100m}, limits: {nvidia.com/gpu: 1}}}]
          nodeSelector: {pool: batch}
        metadata: {annotations: {autoscaling.x-k8s.io/consume-provisioning-request: r}}
timeline:
  - {wait: 2m}
  - {scale: {j: 4}}
  - {wait: 2m}
  - {scale: {j: 0}}
  - {wait: 40s}
  - apply:
      - kind: ProvisioningRequest
        metadata: {name: r2}
        spec:
          provisioningClassName: best-effort-atomic-scale-up.autoscaling.x-k8s.io
          podSets: [{podTemplateRef: {name: w}, count: 4}]
  - {wait: 5m}
expect: {total: {bought: 4}}
