version: 1
name: protection-outlives-its-leader
description: >
  Plimsoll protects a busy instance to withdraw unfilled demand, and restarts before it lifts that.
  The next leader must lift it, or it passes for a wish of the operator and the node stays for ever.
flags: [--aws-protect-during-withdrawal, --honor-scale-in-protection]
aws:
  deniedActions: []
  groups:
    general: {min: 0, desired: 1}
objects:
  - kind: Deployment
    metadata: {name: web}
    spec:
      replicas: 1
      template: {spec: {containers: [{resources: {requests: {cpu: 1500m}}}]}}
timeline:
  - cloud: {noCapacity: {group: general}}
  - scale: {web: 2}
  - until: {groups: {general: {desired: 2}}}
    within: 1m
  - scale: {web: 1}
  - until: {groups: {general: {desired: 1}}}
    within: 20m
  - wait: 10s
  - plimsoll: restart
  - wait: 20s
  - plimsoll: restart
  - cloud: {recover: {}}
  - wait: 15m
  - scale: {web: 0}
  - until: {groups: {general: {desired: 0}}}
    within: 1h
