version: 1
name: failing-replacement-that-nobody-needs
description: >
  A group's only node is interrupted after its launch template has broken, and then its pod goes.
  The replacements never join. As an empty node would go, so must they.
aws:
  groups:
    spot: {min: 0, desired: 0, launchTemplate: {spot: true}}
objects:
  - kind: Deployment
    metadata: {name: web}
    spec:
      replicas: 1
      template: {spec: {containers: [{resources: {requests: {cpu: 1500m}}}]}}
timeline:
  - until: {pods: {web: {running: 1}}}
    within: 5m
  - cloud: {neverRegister: {group: spot}}
  - cloud: {spotInterruption: {group: spot, count: 1}}
  - wait: 5m
  - scale: {web: 0}
  - until: {groups: {spot: {desired: 0}}}
    within: 2h
