version: 1
name: burst-past-a-dead-zone
description: >
  A zone dies, and its new instances never join. It falls further behind than --max-zone-misses allows. A burst is worth that many.
aws:
  groups:
    general:
      max: 80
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
        - {zone: eu-central-1c}
        - {zone: eu-central-1c}
        - {zone: eu-central-1c}
        - {zone: eu-central-1c}
        - {zone: eu-central-1c}
objects:
  - kind: Deployment
    metadata: {name: web}
    spec:
      replicas: 15
      template:
        spec: {containers: [{resources: {requests: {cpu: 1500m}}}]}
timeline:
  - wait: 5m
  - fault: {badBoots: {defect: silent, zone: eu-central-1c}}
  - fault: {hurtNodes: {defect: silent, zone: eu-central-1c}}
  - wait: 2h
  - scale: {web: 16}
  - wait: 20m
  - scale: {web: 40}
  - until: {pods: {web: {running: 35..}}}
    within: 10m
