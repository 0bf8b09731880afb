version: 1
name: half-the-nodes-cut-off
description: >
  Ten of twenty busy nodes lose the control plane. Two removals make the cluster healthy again,
  and the rest must still go no faster than one a minute.
aws: {groups: {near: {desired: 10, max: 30}, far: {desired: 10, max: 10}}}
objects:
  - kind: StatefulSet
    metadata: {name: db}
    spec:
      replicas: 20
      template: {spec: {containers: [{resources: {requests: {cpu: 1500m}}}]}}
timeline:
  - wait: 5m
  - fault: {hurtNodes: {group: far, defect: silent}}
  - until: {total: {removed: 3}}
    within: 35m
  - hold: {total: {removed: 3}}
    for: 45s
  - until: {total: {removed: 10}, pods: {db: {running: 20}}}
    within: 20m
