version: 1
name: bad-image-rolled-back
description: >
  A bad image lacks the label that pods select, and is rolled back while the group is empty. What the
  image before it showed is still worth one node.
aws:
  groups:
    sys: {min: 1, max: 1, launchTemplate: {instanceType: t3.small}}
    gpu:
      launchTemplate: {instanceType: g4dn.xlarge, node: {labels: {nvidia.com/gpu.product: Tesla-T4}}}
      desired: 1
objects:
  - kind: Deployment
    metadata: {name: w}
    spec:
      template:
        spec:
          containers: [{resources: {requests: {nvidia.com/gpu: 1}}}]
          nodeSelector: {nvidia.com/gpu.product: Tesla-T4}
      replicas: 1
timeline:
  - {wait: 30m}
  - {scale: {w: 0}}
  - {wait: 1h}
  - cloud: {newTemplateVersion: {group: gpu, template: {instanceType: g4dn.xlarge, node: {}}}}
  - {wait: 5m}
  - {scale: {w: 1}}
  - {wait: 1h}
  - cloud:
      newTemplateVersion:
        group: gpu
        template: {instanceType: g4dn.xlarge, node: {labels: {nvidia.com/gpu.product: Tesla-T4}}}
  - {until: {pods: {w: {running: 1}}}, within: 24h}
