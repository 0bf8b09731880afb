version: 1
name: drained-node-is-needed
description: >
  A pod fits no node as they are, and no new one can be had. The node that a drain empties is kept for it.
aws: {groups: {general: {desired: 3}}}
objects:
  - kind: Deployment
    metadata: {name: web}
    spec:
      replicas: 3
      template:
        metadata: {annotations: {sim.plimsoll.dev/shutdown-time: 2m}}
        spec: {terminationGracePeriodSeconds: 180, containers: [{resources: {requests: {cpu: 600m}}}]}
  - kind: Deployment
    metadata: {name: big}
    spec:
      replicas: 0
      template:
        spec: {containers: [{resources: {requests: {cpu: 1500m}}}]}
placement: {web: {general-1: 1, general-2: 1, general-3: 1}}
timeline:
  - wait: 5m
  - cloud: {noCapacity: {group: general}}
  - scale: {big: 1}
  - until: {pods: {big: {running: 1}}}
    within: 20m
variants:
  while-it-leaves-load-balancers:
    flags: [--load-balancer-drain-time=5m]
    placement: {web: {general-1: 3, general-2: 0, general-3: 0}}
    timeline:
      - wait: 11m
      - cloud: {noCapacity: {group: general}}
      - scale: {big: 2}
      - until: {pods: {big: {running: 2}}}
        within: 1m
