version: 1
name: rebalanced-before-any-node
description: >
  A group's first instances all land in one zone and never join, and AZRebalance launches another at once.
  That one is Plimsoll's too, so the group goes back to zero although it has never shown a Node.
aws:
  groups:
    general: {desired: 0, zones: [eu-central-1a, eu-central-1b]}
objects:
  - kind: Deployment
    metadata: {name: web}
    spec: {replicas: 0, template: {spec: {containers: [{resources: {requests: {cpu: 1500m}}}]}}}
timeline:
  - cloud: {neverRegister: {group: general}}
  - fault: {slowZoneRetry: {delay: 9s, upTo: 9s}}
  - cloud: {noCapacity: {zone: eu-central-1a, for: 8s}}
  - scale: {web: 4}
  - wait: 5m
  - scale: {web: 0}
  - until: {groups: {general: {desired: 0}}}
    within: 1h
