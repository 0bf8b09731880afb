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
  repaired-while-stopped:
    description: A node that joined there while no leader ran clears what was stored.
    objects:
      - kind: Deployment
        metadata: {name: db}
        spec:
          replicas: 0
          template:
            spec: {nodeSelector: {topology.kubernetes.io/zone: eu-central-1c}, containers: [{resources: {requests: {cpu: 1500m}}}]}
    timeline:
      - fault: {badBoots: {defect: silent, zone: eu-central-1c}}
      - scale: {db: 2}
      - wait: 4h
      - scale: {db: 0}
      - wait: 40m
      - plimsoll: stop
      - cloud: {recover: {}}
      - cloud: {setDesired: {group: general, by: 1}}
      - scale: {web: 6}
      - wait: 5m
      - plimsoll: start
      - scale: {db: 1}
      - until: {pods: {db: {running: 1}}}
        within: 5m
