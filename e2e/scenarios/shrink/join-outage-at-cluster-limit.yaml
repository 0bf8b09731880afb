version: 1
name: join-outage-at-cluster-limit
description: After a new template version, dead instances fill the limit. They are tried again while pods wait.
flags: [--max-nodes-total=6]
aws:
  groups:
    a: {min: 1, desired: 6, max: 10}
    b: {min: 0, max: 10}
objects:
  - kind: Deployment
    metadata: {name: web}
    spec: {replicas: 6, template: {spec: {containers: [{resources: {requests: {cpu: 1500m}}}]}}}
timeline:
  - wait: 20m
  - cloud: {newTemplateVersion: {group: a, template: {instanceType: m5.large}}}
  - wait: 2h
  - cloud: {neverRegister: {group: a, for: 30m}}
  - cloud: {spotInterruption: {group: a, count: 3}}
  - wait: 2h
expect: {pods: {web: {running: 6}}}
