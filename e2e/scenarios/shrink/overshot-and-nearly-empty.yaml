version: 1
name: overshot-and-nearly-empty
description: >
  Heavy instances fill a group past its maximum, and few pods are left. The light node is drained first.
aws:
  groups:
    mixed:
      max: 4
      desired: 3
      mixedInstancesPolicy:
        overrides:
          - {instanceType: m5.4xlarge, weightedCapacity: 2}
          - {instanceType: m5.2xlarge, weightedCapacity: 1}
      instances: [{instanceType: m5.2xlarge}, {instanceType: m5.4xlarge}]
objects:
  - kind: Deployment
    metadata: {name: batch}
    spec: {replicas: 3, template: {spec: {containers: [{resources: {requests: {cpu: "7"}}}]}}}
  - kind: Deployment
    metadata: {name: web}
    spec: {replicas: 2, template: {spec: {containers: [{resources: {requests: {cpu: 500m}}}]}}}
  - kind: Deployment
    metadata: {name: api}
    spec: {replicas: 0, template: {spec: {containers: [{resources: {requests: {cpu: 1}}}]}}}
placement: {web: {mixed-1: 1, mixed-2: 1}}
timeline:
  - scale: {batch: 5}
  - until: {pods: {batch: {running: 5}}}
    within: 10m
  - scale: {api: 1}
  - wait: 1m
  - scale: {batch: 0}
  - until: {total: {nodes: 1}}
    within: 40m
