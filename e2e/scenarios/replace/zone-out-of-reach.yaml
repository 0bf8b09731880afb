version: 1
name: zone-out-of-reach
description: >
  An old node's pods need its zone, where AWS will not launch before the group is at its maximum.
  Nodes added for it do not help. Replacing the group's other nodes must not make Plimsoll forget that,
  nor wait for it.
flags: [--max-node-age=45m, --scale-down-unneeded-time=1m, --scale-down-delay-after-add=1m]
aws:
  groups:
    general:
      max: 5
      desired: 4
      zones: [eu-central-1a, eu-central-1b, eu-central-1c]
objects:
  - kind: StatefulSet
    metadata: {name: db}
    spec:
      replicas: 2
      template:
        spec:
          nodeSelector: {topology.kubernetes.io/zone: eu-central-1a}
          containers: [{resources: {requests: {cpu: 1500m}}}]
  - kind: Deployment
    metadata: {name: web}
    spec:
      replicas: 2
      template: {spec: {containers: [{resources: {requests: {cpu: 1500m}}}]}}
timeline:
  - wait: 8h
expect:
  pods: {db: {running: 2}, web: {running: 2, evicted: 24..}}
  total: {launched: ..37}
