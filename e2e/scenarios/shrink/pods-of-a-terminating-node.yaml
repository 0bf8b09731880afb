version: 1
name: pods-of-a-terminating-node
description: >
  AWS is terminating a busy node, and a lifecycle hook holds it. The only free room is left to its pod, and
  not given to that of another node.
flags: [--scale-down-unneeded-time=1m]
aws:
  groups:
    hooked: {desired: 1, terminateHook: 5m}
    general: {desired: 2}
objects:
  - kind: Deployment
    metadata: {name: web}
    spec: {replicas: 2, template: {spec: {containers: [{resources: {requests: {cpu: 700m}}}]}}}
  - kind: Deployment
    metadata: {name: base}
    spec: {replicas: 1, template: {spec: {containers: [{resources: {requests: {cpu: 1100m}}}]}}}
placement: {web: {hooked-1: 1, general-1: 1}, base: {general-2: 1}}
timeline:
  - cloud: {setDesired: {group: hooked, to: 0}}
  - wait: 20m
expect:
  total: {scaleUps: 0}
