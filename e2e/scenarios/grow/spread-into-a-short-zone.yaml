version: 1
name: spread-into-a-short-zone
description: >
  Spread pods need a zone that has no capacity, and AWS launches into the others. Each attempt is seen
  through before the next.
aws:
  groups:
    first:
      max: 100
      zones: [eu-central-1a, eu-central-1b, eu-central-1c]
      instances: [{zone: eu-central-1a}, {zone: eu-central-1b}, {zone: eu-central-1c}]
      suspendedProcesses: [AZRebalance]
objects:
  - kind: Deployment
    metadata: {name: web}
    spec:
      replicas: 3
      template:
        spec:
          containers: [{resources: {requests: {cpu: 1500m}}}]
          topologySpreadConstraints:
            - maxSkew: 1
              topologyKey: topology.kubernetes.io/zone
              whenUnsatisfiable: DoNotSchedule
              labelSelector: {matchLabels: {app: web}}
timeline:
  - {wait: 5m}
  - {cloud: {noCapacity: {group: first, zone: eu-central-1c}}}
  - {scale: {web: 9}}
  - {wait: 1h}
expect: {total: {scaleUps: ..5, bought: ..14}}
