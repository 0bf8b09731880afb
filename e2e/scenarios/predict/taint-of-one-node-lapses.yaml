version: 1
name: taint-of-one-node-lapses
description: >
  One node showed a taint a day ago. It no longer closes the group, and only one node is risked on it.
aws:
  groups:
    sys: {min: 1, max: 1, launchTemplate: {instanceType: t3.small}}
    db:
      launchTemplate: {instanceType: m5.xlarge, node: {taints: ['dedicated=db:NoSchedule']}}
      desired: 1
      max: 30
    gen: {launchTemplate: {instanceType: m5.4xlarge, node: {}}}
objects:
  - kind: Deployment
    metadata: {name: db}
    spec:
      template:
        spec:
          containers: [{resources: {requests: {cpu: 3}}}]
          tolerations: [{key: dedicated, operator: Exists}]
      replicas: 1
  - kind: Deployment
    metadata: {name: w}
    spec:
      template: {spec: {containers: [{resources: {requests: {cpu: 3500m}}}]}}
      replicas: 0
timeline:
  - {wait: 1h}
  - {scale: {db: 0}}
  - {wait: 26h}
  - {scale: {w: 9}}
  - {until: {pods: {w: {running: 9}}}, within: 10m}
expect: {groups: {db: {bought: ..1}}}
