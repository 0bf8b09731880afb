version: 1
name: fixed-template-reopens-group
description: >
  Nodes that never turned Ready do not keep their group closed once its launch template is mended.
aws: {groups: {first: {desired: 2, max: 40}}}
objects:
  - kind: Deployment
    metadata: {name: web}
    spec:
      replicas: 2
      template: {spec: {containers: [{resources: {requests: {cpu: 1500m}}}]}}
timeline:
  - cloud:
      newTemplateVersion: {group: first, template: {instanceType: m5.large, node: {readyAfter: 1000h}}}
  - {wait: 5m}
  - {scale: {web: 12}}
  - {wait: 18m}
  - {cloud: {newTemplateVersion: {group: first, template: {instanceType: m5.large}}}}
  - {until: {pods: {web: {running: 12}}}, within: 5m}
expect: {}
