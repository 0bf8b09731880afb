version: 1
name: pod-deletion-cost
description: >
  A Deployment that fills four nodes is halved. Its ReplicaSet empties two nodes, and does not thin all
  four, so no pod is evicted.
rigs: [virtual, local]
flags: [--set-pod-deletion-cost, --scan-interval=2s, --scale-down-unneeded-time=5s]
aws:
  timing: {reaction: 1s, pending: 1s, boot: 5s, terminating: 2s}
  groups:
    general: {desired: 4}
objects:
  - kind: Deployment
    metadata: {name: web}
    spec: {replicas: 8, template: {spec: {containers: [{resources: {requests: {cpu: 900m}}}]}}}
timeline:
  - wait: 15s
  - scale: {web: 4}
  - until: {total: {nodes: 2}}
    within: 1m
expect: {pods: {web: {running: 4, evicted: 0}}}
variants:
  without-the-flag:
    flags: [--set-pod-deletion-cost=false]
    expect: {pods: {web: {running: 4, evicted: 2}}}
