version: 1
name: one-node-in-three-zones
description: >
  AWS launches the new node in another zone than the old one's. The zones are even once the old one
  has gone, so its pod moves there, and no more nodes are added.
flags: [--replace-outdated-nodes]
aws:
  groups:
    general:
      desired: 1
      zones: [eu-central-1a, eu-central-1b, eu-central-1c]
objects:
  - kind: Deployment
    metadata: {name: web}
    spec: {replicas: 1, template: {spec: {containers: [{resources: {requests: {cpu: 1500m}}}]}}}
timeline:
  - wait: 1m
  - cloud: {newTemplateVersion: {group: general, template: {userData: "#!/bin/bash\necho patched"}}}
  - wait: 1h
expect:
  nodes: {general-1: {present: false}}
  groups: {general: {desired: 1, launched: 1}}
