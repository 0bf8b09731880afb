version: 1
name: burst-past-a-dead-zone
description: >
  A zone whose instances never join is further behind than --max-zone-misses allows. A burst is worth that many.
flags: [--max-zone-misses=2]
aws:
  groups:
    general:
      max: 60
      zones: [eu-central-1a, eu-central-1b, eu-central-1c]
      suspendedProcesses: [AZRebalance]
      instances:
        - {zone: eu-central-1a}
        - {zone: eu-central-1a}
        - {zone: eu-central-1a}
        - {zone: eu-central-1a}
        - {zone: eu-central-1a}
        - {zone: eu-central-1b}
        - {zone: eu-central-1b}
        - {zone: eu-central-1b}
        - {zone: eu-central-1b}
        - {zone: eu-central-1b}
objects:
  - kind: Deployment
    metadata: {name: web}
    spec:
      replicas: 10
      template:
        spec: {containers: [{resources: {requests: {cpu: 1500m}}}]}
timeline:
  - fault: {badBoots: {defect: silent, zone: eu-central-1c}}
  - scale: {web: 12}
  - wait: 20m
  - scale: {web: 22}
  - until: {pods: {web: {running: 22}}}
    within: 10m
