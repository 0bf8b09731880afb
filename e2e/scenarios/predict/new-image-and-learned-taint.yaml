version: 1
name: new-image-and-learned-taint
description: >
  Nodes of the last image had a taint that nothing declares. A pod that it would repel risks one node of
  the new image.
aws:
  groups:
    sys: {min: 1, max: 1, launchTemplate: {instanceType: t3.small}}
    db:
      launchTemplate: {instanceType: m5.xlarge, node: {taints: ['dedicated=db:NoSchedule']}}
      desired: 2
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
      replicas: 2
  - kind: Deployment
    metadata: {name: w}
    spec:
      template: {spec: {containers: [{resources: {requests: {cpu: 3500m}}}]}}
      replicas: 0
timeline:
  - {wait: 40m}
  - cloud:
      newTemplateVersion:
        group: db
        template: {instanceType: m5.xlarge, node: {taints: ['dedicated=db:NoSchedule']}}
  - {wait: 5m}
  - {scale: {w: 9}}
  - {until: {pods: {w: {running: 9}}}, within: 10m}
expect: {groups: {db: {bought: ..1}}}
