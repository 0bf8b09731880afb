version: 1
name: refresh-with-a-slow-hook
description: >
  Under the stock IAM policy the end of an instance refresh is guessed from scaling activities. A termination
  that a lifecycle hook holds ends long after the last launch, and is still part of the same refresh.
flags: [--scale-down-unneeded-time=1m]
aws:
  groups:
    general: {desired: 1, terminateHook: 6m}
objects:
  - kind: Deployment
    metadata: {name: web}
    spec: {replicas: 1, template: {spec: {containers: [{resources: {requests: {cpu: 1500m}}}]}}}
timeline:
  - cloud: {instanceRefresh: {group: general, warmup: 30s}}
  - wait: 10m
  - scale: {web: 0}
  - until: {groups: {general: {desired: 0}}}
    within: 6m
