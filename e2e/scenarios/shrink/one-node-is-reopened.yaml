version: 1
name: one-node-is-reopened
description: >
  Eight empty nodes of a full group are leaving load balancers when a pod comes. Only one stays for it.
flags: [--load-balancer-drain-time=5m]
kubernetes: {watchLag: 200ms}
aws: {groups: {general: {desired: 9, max: 9}}}
objects:
  - kind: Deployment
    metadata: {name: web}
    spec: {replicas: 1, template: {spec: {containers: [{resources: {requests: {cpu: 1500m}}}]}}}
timeline:
  - wait: 12m
  - scale: {web: 2}
  - until: {groups: {general: {desired: 2}}}
    within: 5m
