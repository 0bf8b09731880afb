version: 1
name: capacity-buffer
description: A buffer keeps room for two pods beside those that run, until it is deleted.
flags: [--capacity-buffer-controller-enabled, --capacity-buffer-pod-injection-enabled]
aws:
  groups:
    general: {min: 1, desired: 1}
    batch:
      tags: {k8s.io/cluster-autoscaler/node-template/label/pool: batch}
      launchTemplate: {node: {labels: {pool: batch}}}
objects:
  - kind: PodTemplate
    metadata: {name: worker}
    template: {spec: {nodeSelector: {pool: batch}, containers: [{resources: {requests: {cpu: 1500m}}}]}}
  - {kind: CapacityBuffer, metadata: {name: spare}, spec: {podTemplateRef: {name: worker}, replicas: 2}}
  - kind: Deployment
    metadata: {name: workers}
    spec: {replicas: 0, template: {spec: {nodeSelector: {pool: batch}, containers: [{resources: {requests: {cpu: 1500m}}}]}}}
timeline:
  - wait: 1h
  - expect: {groups: {batch: {nodes: 2, bought: 2}}}
  - scale: {workers: 1}
  - wait: 1h
  - expect: {groups: {batch: {nodes: 3, bought: 3}}}
  - delete: [CapacityBuffer/spare]
  - wait: 30m
expect: {groups: {batch: {nodes: 1}}, total: {evicted: 0}}
variants:
  within-limits:
    description: The least of its bounds counts.
    objects: [{kind: CapacityBuffer, metadata: {name: spare}, spec: {replicas: 9, limits: {cpu: 4}}}]
  without-the-flag:
    flags: [--capacity-buffer-pod-injection-enabled=false]
    timeline: [{wait: 1h}]
    expect: {total: {bought: 0}}
