version: 1
name: one-pod-and-a-zone-that-never-joins
description: >
  A lone pod's instance lands in a zone where none joins, and so does each replacement. Another zone is
  tried.
aws:
  groups:
    first:
      max: 30
      zones: [eu-central-1a, eu-central-1b, eu-central-1c]
      instances:
        - {zone: eu-central-1a}
        - {zone: eu-central-1a}
        - {zone: eu-central-1b}
        - {zone: eu-central-1b}
        - {zone: eu-central-1c}
      suspendedProcesses: [AZRebalance]
objects:
  - kind: Deployment
    metadata: {name: web}
    spec:
      replicas: 5
      template: {spec: {containers: [{resources: {requests: {cpu: 1500m}}}]}}
timeline:
  - {wait: 5m}
  - {fault: {badBoots: {group: first, zone: eu-central-1c, defect: silent}}}
  - {scale: {web: 6}}
  - {until: {pods: {web: {running: 6}}}, within: 12h}
expect: {}
