version: 1
name: eight-thousand-pods
description: >
  Eight thousand identical pods are pending beside 30 nodes. They are one class, and one decision
  buys for them all.

aws:
  groups:
    general: {desired: 30, max: 400, launchTemplate: {instanceType: m5.8xlarge}}

objects:
  - kind: Deployment
    metadata: {name: worker}
    spec:
      replicas: 930
      template:
        spec:
          containers: [{resources: {requests: {cpu: "1", memory: 1Gi}}}]

timeline:
  - wait: 1m
  - scale: {worker: 8930}
  - until: {total: {scaleUps: 1..}}
    within: 15s
  - until: {total: {pending: 0}}
    within: 5m

expect:
  # Thirty-one fit a node.
  groups: {general: {scaleUps: 1, desired: 289}}
