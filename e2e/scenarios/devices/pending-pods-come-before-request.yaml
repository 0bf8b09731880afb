version: 1
name: pending-pods-come-before-request
description: >
  Pending pods leave too little of a group for a large request, so no node is added for it. A smaller one
  is served.
flags: [--enable-provisioning-requests]
aws:
  groups:
    general: {min: 1, desired: 1}
    b:
      tags: {k8s.io/cluster-autoscaler/node-template/label/pool: batch}
      launchTemplate: {instanceType: g5.xlarge, node: {labels: {pool: batch}, bootTime: 3m}}
      max: 8
objects:
  - kind: PodTemplate
    metadata: {name: w}
    template:
      metadata: {labels: {}}
      spec:
        containers: [{resources: {requests: {cpu: 100m}, limits: {nvidia.com/gpu: 1}}}]
        nodeSelector: {pool: batch}
  - kind: Deployment
    metadata: {name: o}
    spec:
      replicas: 3
      template:
        spec:
          containers: [{resources: {requests: {cpu: 100m}, limits: {nvidia.com/gpu: 1}}}]
          nodeSelector: {pool: batch}
  - kind: ProvisioningRequest
    metadata: {name: big}
    spec:
      provisioningClassName: best-effort-atomic-scale-up.autoscaling.x-k8s.io
      podSets: [{podTemplateRef: {name: w}, count: 6}]
timeline:
  - {wait: 6m}
  - apply:
      - kind: ProvisioningRequest
        metadata: {name: small}
        spec:
          provisioningClassName: best-effort-atomic-scale-up.autoscaling.x-k8s.io
          podSets: [{podTemplateRef: {name: w}, count: 4}]
  - {wait: 30s}
  - {scale: {o: 0}}
  - {wait: 40m}
expect: {total: {bought: ..8}}
