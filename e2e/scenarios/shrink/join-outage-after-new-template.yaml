version: 1
name: join-outage-after-new-template
description: A harmless new template version, then half an hour in which no instance can join, during which Spot takes five nodes.
aws: {groups: {general: {min: 2, max: 30, desired: 8}}}
objects:
  - kind: Deployment
    metadata: {name: web}
    spec:
      replicas: 8
      template: {spec: {containers: [{resources: {requests: {cpu: 1500m}}}]}}
timeline:
  - wait: 5m
  - cloud: {newTemplateVersion: {group: general, template: {}}}
  - cloud: {neverRegister: {group: general, for: 30m}}
  - cloud: {spotInterruption: {group: general, count: 5}}
  - wait: 2h
expect: {pods: {web: {running: 8}}, groups: {general: {instances: 8}}}
variants:
  fixed-size:
    aws: {groups: {general: {min: 8, max: 8}}}
  restarted:
    timeline:
      - wait: 5m
      - cloud: {newTemplateVersion: {group: general, template: {}}}
      - cloud: {neverRegister: {group: general, for: 30m}}
      - cloud: {spotInterruption: {group: general, count: 5}}
      - wait: 25m
      - plimsoll: restart
      - wait: 2h
  work-goes:
    description: The new template never joins. Once no pod needs the group, its last few instances go.
    aws: {groups: {general: {min: 0, desired: 2}}}
    objects: [{kind: Deployment, metadata: {name: web}, spec: {replicas: 2}}]
    timeline:
      - cloud: {newTemplateVersion: {group: general, template: {node: {neverRegisters: true}}}}
      - scale: {web: 3}
      - wait: 1m
      - cloud: {spotInterruption: {instance: general-1}}
      - cloud: {spotInterruption: {instance: general-2}}
      - wait: 90m
      - scale: {web: 0}
      - wait: 80m
    expect: {pods: {web: {running: 0}}, groups: {general: {instances: 0}}}
