version: 1
name: pod-takes-a-requests-node
description: >
  An ordinary pod takes one of the nodes that are coming for a request. One more is added, and none is
  given back.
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
      podSets: [{podTemplateRef: {name: w}, count: 8}]
  - kind: Deployment
    metadata: {name: o}
    spec:
      replicas: 0
      template:
        spec:
          containers: [{resources: {requests: {cpu: 100m}, limits: {nvidia.com/gpu: 1}}}]
          nodeSelector: {pool: batch}
timeline:
  - {wait: 30s}
  - {scale: {o: 1}}
  - {wait: 9m}
expect: {events: [Provisioned=True], total: {bought: 9, removed: 0}}
