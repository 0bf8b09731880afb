version: 1
name: roll-through-join-outage
description: No instance can join for the first 70 minutes of a roll in a fixed-size group. It then goes on.
flags: [--replace-outdated-nodes]
aws:
  groups:
    a: {min: 6, max: 6}
objects:
  - kind: Deployment
    metadata: {name: web}
    spec: {replicas: 3, template: {spec: {containers: [{resources: {requests: {cpu: 1500m}}}]}}}
timeline:
  - wait: 20m
  - cloud: {neverRegister: {group: a, for: 70m}}
  - cloud: {newTemplateVersion: {group: a, template: {instanceType: m5.large}}}
  - wait: 3h
expect: {nodes: {a-1: {present: false}, a-2: {present: false}, a-3: {present: false}, a-4: {present: false}, a-5: {present: false}, a-6: {present: false}}}
