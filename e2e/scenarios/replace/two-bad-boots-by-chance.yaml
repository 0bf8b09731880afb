version: 1
name: two-bad-boots-by-chance
description: Two boots have too little CPU by chance. Every later one would be sound, so the old nodes should be replaced.
flags: [--max-node-age=24h]
aws: {groups: {general: {min: 1, desired: 4}}}
objects:
  - kind: Deployment
    metadata: {name: web}
    spec:
      replicas: 4
      template: {spec: {containers: [{resources: {requests: {cpu: 1500m}}}]}}
timeline:
  - fault: {badBoots: {group: general, count: 2, defect: {allocatable: {cpu: "1"}}}}
  - wait: 2h
expect: {nodes: {general-1: {present: false}}}
