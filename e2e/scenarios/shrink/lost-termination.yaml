version: 1
name: lost-termination
description: >
  A termination is lost on its way, and then someone else lowers desired capacity by one. That looks
  like its outcome, but the instance still runs. Plimsoll must not lower it further until AWS has adjusted.
flags: [--scale-down-unneeded-time=1m]
aws:
  timing: {reaction: 20s}
  groups:
    general: {desired: 4, terminationPolicy: OldestInstance}
objects:
  - kind: Deployment
    metadata: {name: db}
    spec:
      replicas: 1
      template:
        spec:
          nodeSelector: {kubernetes.io/hostname: general-1}
          containers: [{resources: {requests: {cpu: 1500m}}}]
timeline:
  - cloud: {writeTimesOut: {group: general, lost: true}}
  - wait: 90s
  - cloud: {setDesired: {group: general, by: -1}}
  - wait: 10m
