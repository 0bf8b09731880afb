version: 1
name: zone-balance
description: >
  With AZRebalance on, removing every idle node would leave two in one zone and none in the others,
  and AWS would terminate a busy node to even them out. Plimsoll keeps the zones within one of each other.

aws:
  zones: [eu-central-1a, eu-central-1b, eu-central-1c]
  region: eu-central-1
  groups:
    general:
      zones: [eu-central-1a, eu-central-1b, eu-central-1c]
      instances:
        - {zone: eu-central-1a}
        - {zone: eu-central-1a}
        - {zone: eu-central-1a}
        - {zone: eu-central-1b}
        - {zone: eu-central-1b}
        - {zone: eu-central-1b}
        - {zone: eu-central-1c}
        - {zone: eu-central-1c}
        - {zone: eu-central-1c}

objects:
  - kind: Deployment
    metadata: {name: web}
    spec:
      replicas: 2
      template:
        spec:
          containers: [{resources: {requests: {cpu: 1500m}}}]

placement:
  web: {general-1: 1, general-2: 1}

timeline:
  - wait: 40m

expect:
  groups:
    general: {desired: 4, launched: 0, endedByCloud: 0, reason: AZRebalance}
  nodes:
    general-4: {present: true, reason: left short in eu-central-1b}
  pods:
    web: {running: 2, evicted: 0, lost: 0}

variants:
  cost-is-reported:
    expect: {groups: {general: {reason: "2 empty nodes stay only so that the cloud does not terminate a busy one to even out zones, at about $"}}}
  rebalancing-suspended:
    description: Without AZRebalance every idle node goes.
    aws: {groups: {general: {suspendedProcesses: [AZRebalance]}}}
    expect:
      groups:
        general: {desired: 2, launched: 0, endedByCloud: 0}
