version: 1
name: failed-termination-beside-another
description: >
  Nodes must go in a certain order for the zones to stay even, and AWS throttles. A termination that has
  failed is not counted on by the next.
flags: [--scale-down-unneeded-time=1m, --scale-down-delay-after-delete=0s]
aws:
  timing: {reaction: 2s}
  groups:
    general: {desired: 18, max: 20, zones: [eu-central-1a, eu-central-1b, eu-central-1c]}
objects:
  - kind: Deployment
    metadata: {name: db}
    spec:
      replicas: 3
      template:
        metadata: {annotations: {cluster-autoscaler.kubernetes.io/safe-to-evict: "false"}}
        spec:
          containers: [{resources: {requests: {cpu: 1500m}}}]
placement: {db: {general-1: 1, general-2: 1, general-3: 1}}
timeline:
  - wait: 30s
  - cloud: {throttle: {perSecond: 0.15, burst: 2, for: 10m}}
  - wait: 20m
expect:
  groups: {general: {desired: 3, endedByCloud: 0}}
