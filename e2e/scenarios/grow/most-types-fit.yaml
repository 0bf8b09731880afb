version: 1
name: most-types-fit
description: Two of three Spot types fit. Most new nodes help, so the group goes on growing.
aws:
  groups:
    g:
      max: 30
      mixedInstancesPolicy:
        overrides: [{instanceType: m5.xlarge}, {instanceType: r5.xlarge}, {instanceType: c5.xlarge}]
        onDemandPercentageAboveBaseCapacity: 0
objects:
  - {kind: Deployment, metadata: {name: web}, spec: {replicas: 12, template: {spec: {containers: [{resources: {requests: {memory: 10Gi}}}]}}}}
timeline: [wait: 30m]
expect: {pods: {web: {running: 12}}}
