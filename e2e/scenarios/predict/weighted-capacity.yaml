version: 1
name: weighted-capacity
description: >
  Three instances make a desired capacity of four, as one weighs two. No fourth node is on its way,
  so a pending pod needs a purchase, and nothing is cancelled later.

aws:
  groups:
    mixed:
      max: 20
      mixedInstancesPolicy:
        overrides:
          - {instanceType: m5.2xlarge, weightedCapacity: 1}
          - {instanceType: m5.4xlarge, weightedCapacity: 2}
      instances: [{instanceType: m5.2xlarge}, {instanceType: m5.2xlarge}, {instanceType: m5.4xlarge}]

objects:
  - kind: Deployment
    metadata: {name: worker}
    spec:
      replicas: 4
      template:
        spec:
          containers: [{resources: {requests: {cpu: "7"}}}]

timeline:
  - hold: {groups: {mixed: {desired: 4, instances: 3}}}
    for: 20m
  - scale: {worker: 5}
  - until: {pods: {worker: {running: 5}}}
    within: 3m
  - wait: 40m

expect:
  groups: {mixed: {scaleUps: 1, launched: 1, removed: 0, endedByCloud: 0}}
