version: 1
name: every-zone-recovers
description: >
  No instance joins in any zone, until the cause is mended. The first to join shows that the fault is
  over. It does not show that the other zones are at fault, which would cost three nodes for each pod.
flags: [--max-node-provision-time=3m]
aws:
  groups:
    general: {max: 100, desired: 0, zones: [eu-central-1a, eu-central-1b, eu-central-1c]}
objects:
  - kind: Deployment
    metadata: {name: web}
    spec:
      replicas: 0
      template: {spec: {containers: [{resources: {requests: {cpu: 1500m}}}]}}
timeline:
  - cloud: {neverRegister: {group: general}}
  - scale: {web: 6}
  - wait: 6m
  - cloud: {recover: {}}
  - until: {pods: {web: {running: 6}}}
    within: 30m
expect:
  groups: {general: {highestDesired: 6}}
