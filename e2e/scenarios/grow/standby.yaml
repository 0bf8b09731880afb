version: 1
name: standby
description: >
  An operator puts an idle instance on standby and stops its kubelet. It is neither capacity nor a
  failure: Plimsoll never terminates it, and buys a node for the next pod.

aws:
  groups:
    general: {desired: 2}

objects:
  - kind: Deployment
    metadata: {name: web}
    spec:
      replicas: 1
      template:
        spec:
          containers: [{resources: {requests: {cpu: 1500m}}}]

placement:
  web: {general-1: 1}

timeline:
  - cloud: {enterStandby: {instance: general-2}}
  - cloud: {kubeletStops: {instance: general-2}}
  - hold: {total: {scaleUps: 0, removed: 0}}
    for: 1h
  - scale: {web: 2}
  - until: {pods: {web: {running: 2}}}
    within: 3m

expect:
  groups: {general: {desired: 2, bought: 1, removed: 0, endedByCloud: 0}}
