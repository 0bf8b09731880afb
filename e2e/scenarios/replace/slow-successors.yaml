version: 1
name: slow-successors
description: >
  A budget allows one disruption, and pods take three minutes to be Ready. The roll moves each pod once.
flags: [--replace-outdated-nodes]
aws: {groups: {general: {desired: 3}}}
objects:
  - kind: Deployment
    metadata: {name: web}
    spec:
      replicas: 12
      template:
        metadata: {annotations: {sim.plimsoll.dev/ready-after: 3m}}
        spec: {containers: [{resources: {requests: {cpu: 400m}}}]}
  - kind: PodDisruptionBudget
    metadata: {name: web}
    spec: {selector: {matchLabels: {app: web}}, maxUnavailable: 1}
timeline:
  - wait: 15m
  - cloud: {newTemplateVersion: {group: general, template: {instanceType: m5.large}}}
  - until: {total: {removed: 3}}
    within: 1h
expect: {total: {evicted: 12}}
