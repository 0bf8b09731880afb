version: 1
name: older-and-smaller-nodes
description: >
  A group's launch template moves to a larger type. Its nodes cost what they did, so nothing is saved by
  moving their pods to the same type in another group.
flags: [--consolidate, --consolidation-min-node-age=2m, --consolidation-move-cost=0]
aws:
  groups:
    general: {desired: 2}
    other: {desired: 0}
objects:
  - kind: Deployment
    metadata: {name: web}
    spec: {replicas: 2, template: {spec: {containers: [{resources: {requests: {cpu: 1500m}}}]}}}
timeline:
  - wait: 1m
  - cloud: {newTemplateVersion: {group: general, template: {instanceType: m5.xlarge}}}
  - wait: 30m
expect:
  total: {scaleUps: 0, evicted: 0}
variants:
  cheaper-for-their-size:
    description: The old type costs less for each core than the new one.
    aws:
      groups:
        general: {desired: 2, launchTemplate: [{instanceType: m6g.large}]}
        other: {desired: 0, launchTemplate: [{instanceType: m6g.large}]}
