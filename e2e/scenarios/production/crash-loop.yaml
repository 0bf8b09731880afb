version: 1
name: crash-loop
description: >
  Plimsoll is killed every four minutes in a cluster of 340 nodes. Idle timers survive, so the 40
  idle nodes still go after about ten.

aws:
  groups:
    general: {desired: 340, max: 400}

objects:
  - kind: Deployment
    metadata: {name: web}
    spec:
      replicas: 300
      template:
        spec:
          containers: [{resources: {requests: {cpu: 1500m}}}]

timeline:
  - at: 4m
  - plimsoll: restart
  - at: 8m
  - plimsoll: restart
  - expect: {total: {removed: 0}}
  - at: 12m
  - plimsoll: restart
  - at: 16m

expect:
  groups: {general: {desired: 300, removed: 40}}
  pods: {web: {running: 300, evicted: 0}}
