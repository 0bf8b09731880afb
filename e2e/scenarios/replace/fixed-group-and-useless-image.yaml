version: 1
name: fixed-group-and-useless-image
description: A fixed-size group is rolled onto an image whose nodes are too small for any of its pods. The roll should stop after one.
flags: [--replace-outdated-nodes=true]
aws: {groups: {general: {min: 12, max: 12}}}
objects:
  - kind: Deployment
    metadata: {name: web}
    spec:
      replicas: 12
      template: {spec: {containers: [{resources: {requests: {cpu: 600m}}}]}}
timeline:
  - cloud: {newTemplateVersion: {group: general, template: {node: {allocatable: {cpu: 500m}}}}}
  - wait: 1h
expect: {total: {removed: ..2}}
variants:
  cordoned:
    timeline:
      - fault: {badBoots: {group: general, defect: cordoned}}
      - cloud: {newTemplateVersion: {group: general, template: {}}}
      - wait: 1h
  label-missing:
    aws: {groups: {general: {launchTemplate: {node: {labels: {pool: web}}}}}}
    objects: [{kind: Deployment, metadata: {name: web}, spec: {template: {spec: {nodeSelector: {pool: web}}}}}]
    timeline:
      - cloud: {newTemplateVersion: {group: general, template: {node: {labels: {pool: wbe}}}}}
      - wait: 1h
  tainted:
    timeline:
      - cloud: {newTemplateVersion: {group: general, template: {node: {taints: ["x=y:NoSchedule"]}}}}
      - wait: 1h
