version: 1
name: half-idle-group-at-minimum
description: Empty outdated nodes that the minimum keeps do not stop a roll from adding its first node.
flags: [--replace-outdated-nodes]
aws:
  groups:
    a: {min: 6, max: 12}
objects:
  - kind: Deployment
    metadata: {name: web}
    spec: {replicas: 3, template: {spec: {containers: [{resources: {requests: {cpu: 1500m}}}]}}}
timeline:
  - wait: 20m
  - cloud: {newTemplateVersion: {group: a, template: {instanceType: m5.large}}}
  - wait: 1h
expect: {nodes: {a-1: {present: false}, a-2: {present: false}, a-3: {present: false}, a-4: {present: false}, a-5: {present: false}, a-6: {present: false}}}
