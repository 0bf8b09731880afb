version: 1
name: spared-instance-is-not-awaited
description: >
  One of two new Nodes has no provider ID, so its instance seems never to have joined, and is spared.
  No replacement will come for it, and a later pod must not wait for one.
aws:
  groups:
    general: {max: 10}
objects:
  - kind: Deployment
    metadata: {name: web}
    spec:
      replicas: 0
      template: {spec: {containers: [{resources: {requests: {cpu: 1500m}}}]}}
timeline:
  - fault: {badBoots: {group: general, count: 1, defect: {providerId: missing}}}
  - scale: {web: 2}
  - at: 16m
  - scale: {web: 3}
  - until: {pods: {web: {running: 3}}}
    within: 3m
expect:
  groups: {general: {desired: 3, removed: 0}}
