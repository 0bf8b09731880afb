version: 1
name: cordoned-node-at-maximum
description: >
  A pod would fit a full group's cordoned node. The cordon is not Plimsoll's to lift, so the node makes way.
aws: {groups: {general: {desired: 3, max: 3}}}
objects:
  - kind: Deployment
    metadata: {name: web}
    spec: {replicas: 2, template: {spec: {containers: [{resources: {requests: {cpu: 1500m}}}]}}}
placement: {web: {general-1: 1, general-2: 1}}
timeline:
  - patch: {Node/general-3: {spec: {unschedulable: true}}}
  - scale: {web: 3}
  - until: {pods: {web: {running: 3}}}
    within: 2h
