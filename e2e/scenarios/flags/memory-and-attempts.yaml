version: 1
name: memory-and-attempts
description: >
  A group at zero is grown for a label that only its last node, gone for two hours, ever showed.
  Each variant sets one flag that bounds what is remembered or tried.

aws:
  groups:
    general: {desired: 1, launchTemplate: {instanceType: m5.large, node: {labels: {pool: untagged}}}}

objects:
  - kind: Deployment
    metadata: {name: web}
    spec:
      replicas: 0
      template:
        spec:
          nodeSelector: {pool: untagged}
          containers: [{resources: {requests: {cpu: 1500m}}}]

timeline:
  - wait: 2h
  - scale: {web: 1}
  - wait: 3m

expect: {total: {bought: 1, pending: 0}}

variants:
  node-info-cache-expire-time:
    flags: [--node-info-cache-expire-time=1h]
    expect: {total: {bought: 0, pending: 1}}
  one-zone-of-three:
    description: Reaching the pod's zone may take two nodes elsewhere.
    aws: &three-zones {groups: {general: {desired: 0, zones: [eu-central-1a, eu-central-1b, eu-central-1c]}}}
    objects: &zonal
      - kind: Deployment
        metadata: {name: web}
        spec: {template: {spec: {nodeSelector: {pool: null, topology.kubernetes.io/zone: eu-central-1c}}}}
    expect: {total: {bought: 1..3, pending: 0}}
  max-zone-misses:
    flags: [--max-zone-misses=1]
    aws: *three-zones
    objects: *zonal
    expect: {total: {bought: 0}, pods: {web: {reason: reaching zone eu-central-1c}}}
  second-failure:
    description: The second failure within three hours doubles the backoff.
    objects: &anywhere
      - kind: Deployment
        metadata: {name: web}
        spec: {template: {spec: {nodeSelector: null}}}
    aws: &empty {groups: {general: {desired: 0}}}
    timeline: &failing-twice
      - cloud: {noCapacity: {group: general}}
      - scale: {web: 1}
      - wait: 30s
      - scale: {web: 0}
      - wait: 1h
      - scale: {web: 1}
      - wait: 30s
      - scale: {web: 0}
      - wait: 2m
      - cloud: {recover: {}}
      - scale: {web: 1}
      - wait: 5m
    expect: {total: {scaleUps: 2, pending: 1}}
  node-group-backoff-reset-timeout:
    flags: [--node-group-backoff-reset-timeout=30m]
    objects: *anywhere
    aws: *empty
    timeline: *failing-twice
    expect: {total: {scaleUps: 3, pending: 0}}
