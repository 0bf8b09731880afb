version: 1
name: request-with-one-bad-node
description: >
  One of a request's four nodes never lists its GPU. Only that one is made up for.
flags: [--enable-provisioning-requests]
aws:
  groups:
    general: {min: 1, desired: 1}
    b:
      tags: {k8s.io/cluster-autoscaler/node-template/label/pool: batch}
      launchTemplate: {instanceType: g5.xlarge, node: {labels: {pool: batch}}}
objects:
  - kind: PodTemplate
    metadata: {name: w}
    template:
      metadata: {labels: {}}
      spec:
        containers: [{resources: {requests: {cpu: 100m}, limits: {nvidia.com/gpu: 1}}}]
        nodeSelector: {pool: batch}
timeline:
  - {fault: {badBoots: {group: b, count: 1, defect: {without: nvidia.com/gpu}}}}
  - apply:
      - kind: ProvisioningRequest
        metadata: {name: r}
        spec:
          provisioningClassName: best-effort-atomic-scale-up.autoscaling.x-k8s.io
          podSets: [{podTemplateRef: {name: w}, count: 4}]
  - {wait: 50m}
expect: {events: [Provisioned=True], groups: {b: {bought: ..5}}}
