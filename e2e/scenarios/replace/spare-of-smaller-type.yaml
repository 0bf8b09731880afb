version: 1
name: spare-of-smaller-type
description: The spare is too small for the old pod, which has room in another group.
flags: [--replace-outdated-nodes, "--headroom=nodes=1,group=a"]
aws:
  groups:
    a: {min: 1, max: 12, launchTemplate: {instanceType: m5.xlarge}}
    big: {min: 1, max: 5, launchTemplate: {instanceType: m5.xlarge}}
objects:
  - kind: Deployment
    metadata: {name: web}
    spec: {replicas: 1, template: {spec: {containers: [{resources: {requests: {cpu: 3}}}]}}}
placement: {web: {a-1: 1}}
timeline:
  - patch: {Node/big-1: {spec: {unschedulable: true}}}
  - wait: 5m
  - cloud: {newTemplateVersion: {group: a, template: {instanceType: m5.large}}}
  - wait: 5m
  - patch: {Node/big-1: {spec: {unschedulable: false}}}
  - wait: 30m
expect: {nodes: {a-1: {present: false}}}
