version: 1
name: headroom-on-the-new-node
description: >
  Headroom fits beside the running pods. Counted on the node that was added for a large pod instead, it
  would leave that pod no room, and another node would be added.
flags: [--replace-outdated-nodes, "--headroom=pods=2,cpu=500m"]
aws:
  groups:
    general: {desired: 1, launchTemplate: {instanceType: m5.xlarge}}
    other: {desired: 2, min: 2, max: 2, launchTemplate: {instanceType: m5.xlarge}}
objects:
  - kind: Deployment
    metadata: {name: web}
    spec: {replicas: 3, template: {spec: {containers: [{resources: {requests: {cpu: 3}}}]}}}
timeline:
  - wait: 1m
  - cloud: {newTemplateVersion: {group: general, template: {instanceType: m5.xlarge}}}
  - until: {nodes: {general-1: {present: false}}}
    within: 15m
expect:
  groups: {general: {launched: 1}}
