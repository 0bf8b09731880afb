version: 1
name: node-joins-while-throttled
description: >
  Instances are overdue and AWS throttles, so seconds pass between the decision to terminate one and the
  call. One that joins and takes a pod meanwhile is left alone.
seed: 1
flags: [--max-node-provision-time=2m]
aws:
  timing: {boot: 2m5s}
  groups:
    general: {desired: 1, max: 30}
objects:
  - kind: Deployment
    metadata: {name: web}
    spec: {replicas: 1, template: {spec: {containers: [{resources: {requests: {cpu: 1500m}}}]}}}
timeline:
  - fault: {variedBoots: {upTo: 1m}}
  - scale: {web: 11}
  - wait: 1m
  - cloud: {throttle: {perSecond: 0.2, burst: 2, for: 3m}}
  - wait: 3m
expect:
  pods: {web: {lost: 0}}
