version: 1
name: warm-pool
description: >
  Warm instances join the cluster and are stopped, and their NotReady nodes outnumber the rest. They
  are neither capacity nor failures, and are never deleted.

aws:
  groups:
    general:
      desired: 2
      max: 10
      warmPool: {registers: true}

objects:
  - kind: Deployment
    metadata: {name: web}
    spec:
      replicas: 2
      template:
        spec:
          containers: [{resources: {requests: {cpu: 1500m}}}]

timeline:
  - hold: {total: {scaleUps: 0, removed: 0}}
    for: 1h
  - scale: {web: 5}
  - until: {pods: {web: {running: 5}}}
    within: 5m
  - wait: 1h

expect:
  groups: {general: {scaleUps: 1, desired: 5, removed: 0}}
