version: 1
name: one-zone-never-ready
description: >
  The nodes of one zone in three never turn Ready, and AWS goes on launching there. The pods get nodes in
  the other two.
aws:
  groups:
    first:
      max: 100
      zones: [eu-central-1a, eu-central-1b, eu-central-1c]
      instances:
        - {zone: eu-central-1a}
        - {zone: eu-central-1a}
        - {zone: eu-central-1b}
        - {zone: eu-central-1b}
        - {zone: eu-central-1c}
        - {zone: eu-central-1c}
      suspendedProcesses: [AZRebalance]
objects:
  - kind: Deployment
    metadata: {name: web}
    spec:
      replicas: 6
      template: {spec: {containers: [{resources: {requests: {cpu: 1500m}}}]}}
timeline:
  - {wait: 5m}
  - {fault: {badBoots: {group: first, zone: eu-central-1c, defect: notReady}}}
  - {scale: {web: 36}}
  - {until: {pods: {web: {running: 36}}}, within: 12h}
expect: {}
