version: 1
name: overshot-and-empty
description: >
  Heavy instances fill a group past its maximum, and then all its pods go. The heavy ones cannot go
  before a light one, whose zone is the thinnest. With no busy node, that is no reason to keep it.
aws:
  groups:
    mixed:
      max: 9
      desired: 8
      zones: [eu-central-1a, eu-central-1b, eu-central-1c]
      mixedInstancesPolicy:
        overrides:
          - {instanceType: m5.4xlarge, weightedCapacity: 2}
          - {instanceType: m5.2xlarge, weightedCapacity: 1}
      instances:
        - {instanceType: m5.4xlarge, zone: eu-central-1a}
        - {instanceType: m5.4xlarge, zone: eu-central-1b}
        - {instanceType: m5.4xlarge, zone: eu-central-1b}
        - {instanceType: m5.2xlarge, zone: eu-central-1c}
        - {instanceType: m5.2xlarge, zone: eu-central-1c}
objects:
  - kind: Deployment
    metadata: {name: web}
    spec: {replicas: 8, template: {spec: {containers: [{resources: {requests: {cpu: "7"}}}]}}}
timeline:
  - scale: {web: 10}
  - until: {pods: {web: {running: 10}}}
    within: 10m
  - scale: {web: 0}
  - until: {groups: {mixed: {desired: 0}}}
    within: 45m
expect: {total: {scaleUps: 1}}
