version: 1
name: spot-wave
description: >
  Four of twelve full Spot nodes get a rebalance recommendation, a minute later the two-minute notice, and
  are then reclaimed.
flags: [--replace-interrupted-nodes]
aws:
  groups:
    spot: {desired: 12, max: 30, launchTemplate: {instanceType: m5.xlarge, spot: true}}
objects:
  - kind: Deployment
    metadata: {name: web}
    spec: {replicas: 36, template: {spec: {containers: [{resources: {requests: {cpu: 1200m}}}]}}}
timeline:
  - wait: 20m
  - patch:
      Node/spot-1: &recommendation
        spec: {taints: [{key: aws-node-termination-handler/rebalance-recommendation, value: x, effect: NoSchedule}]}
      Node/spot-2: *recommendation
      Node/spot-3: *recommendation
      Node/spot-4: *recommendation
  - wait: 1m
  - patch: &notices
      Node/spot-1: &notice
        spec: {taints: [{key: aws-node-termination-handler/spot-itn, value: x, effect: NoSchedule}]}
      Node/spot-2: *notice
      Node/spot-3: *notice
      Node/spot-4: *notice
  - wait: 2m
expect:
  groups: {spot: {desired: 12, launched: 4}}
  pods: {web: {running: 36, lost: 0}}
variants:
  no-recommendation:
    description: The two-minute notice is the first sign.
    timeline:
      - wait: 20m
      - patch: *notices
      - wait: 2m
  without-the-flag:
    description: The pods stay until AWS takes their nodes.
    flags: [--replace-interrupted-nodes=false]
    timeline:
      - wait: 21m
      - patch: *notices
      - wait: 2m
      - cloud: {spotInterruption: {instance: spot-1}}
      - cloud: {spotInterruption: {instance: spot-2}}
      - cloud: {spotInterruption: {instance: spot-3}}
      - cloud: {spotInterruption: {instance: spot-4}}
      - wait: 20m
    expect: {pods: {web: {running: 36, lost: 12}}}
