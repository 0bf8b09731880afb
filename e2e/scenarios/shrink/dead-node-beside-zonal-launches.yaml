version: 1
name: dead-node-beside-zonal-launches
description: >
  While launches are meant for one zone, no node of the group is terminated, as that would change where they
  land. That holds a dead node for a moment, and does not restart its timer.
aws:
  timing: {reaction: 30s}
  groups:
    general: {desired: 3, max: 20, zones: [eu-central-1a, eu-central-1b, eu-central-1c]}
objects:
  - kind: Deployment
    metadata: {name: web}
    spec:
      replicas: 2
      template:
        spec:
          containers: [{resources: {requests: {cpu: 1500m}}}]
  - kind: Deployment
    metadata: {name: zonal}
    spec:
      replicas: 0
      template:
        spec:
          nodeSelector: {topology.kubernetes.io/zone: eu-central-1a}
          containers: [{resources: {requests: {cpu: 1500m}}}]
placement: {web: {general-1: 1, general-2: 1}}
timeline:
  - cloud: {kubeletStops: {instance: general-3}}
  - wait: 15m
  - scale: {zonal: 1}
  - until: {nodes: {general-3: {present: false}}}
    within: 12m
