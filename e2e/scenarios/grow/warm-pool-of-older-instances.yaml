version: 1
name: warm-pool-of-older-instances
description: A new template version adds a label. The warm pool holds four older instances, and the fifth launch helps.
aws:
  groups:
    g:
      desired: 1
      max: 8
      warmPool: {minSize: 4, maxGroupPreparedCapacity: 4}
      tags: {k8s.io/cluster-autoscaler/node-template/label/pool: x}
objects:
  - {kind: Deployment, metadata: {name: web}, spec: {replicas: 1, template: {spec: {containers: [{resources: {requests: {cpu: 1500m}}}]}}}}
  - {kind: Deployment, metadata: {name: x}, spec: {replicas: 0, template: {spec: {nodeSelector: {pool: x}, containers: [{resources: {requests: {cpu: 1500m}}}]}}}}
timeline:
  - wait: 20m
  - cloud: {newTemplateVersion: {group: g, template: {instanceType: m5.large, node: {labels: {pool: x}}}}}
  - wait: 2m
  - scale: {x: 1}
  - wait: 15m
expect: {pods: {x: {running: 1}}}
