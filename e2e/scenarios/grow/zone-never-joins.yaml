version: 1
name: zone-never-joins
description: >
  Instances in the thinnest zone never join, and IAM does not allow launches into a named zone. The
  denied call costs no wait, and a new leader knows the zone.
aws:
  groups:
    general:
      max: 60
      zones: [eu-central-1a, eu-central-1b, eu-central-1c]
      suspendedProcesses: [AZRebalance]
      instances:
        - {zone: eu-central-1a}
        - {zone: eu-central-1a}
        - {zone: eu-central-1b}
        - {zone: eu-central-1b}
        - {zone: eu-central-1c}
objects:
  - kind: Deployment
    metadata: {name: web}
    spec:
      replicas: 5
      template:
        spec: {containers: [{resources: {requests: {cpu: 1500m}}}]}
timeline:
  - wait: 5m
  - fault: {badBoots: {defect: silent, zone: eu-central-1c}}
  - scale: {web: 6}
  - until: {pods: {web: {running: 6}}}
    within: 35m
variants:
  restarted:
    timeline:
      - fault: {badBoots: {defect: silent, zone: eu-central-1c}}
      - scale: {web: 6}
      - until: {pods: {web: {running: 6}}}
        within: 1h
      - wait: 30m
      - plimsoll: restart
      - wait: 2m
      - scale: {web: 7}
      - until: {pods: {web: {running: 7}}}
        within: 20m
