version: 1
name: nearly-all-dead-and-empty
description: Twelve of 13 nodes die, and one of them had a pod. The empty ones go on time, so that the cluster can grow.
aws:
  groups:
    sys: {min: 1, max: 1}
    a: {min: 0, desired: 12, max: 30}
objects:
  - kind: Deployment
    metadata: {name: web}
    spec: {replicas: 2, template: {spec: {containers: [{resources: {requests: {cpu: 1500m}}}]}}}
placement: {web: {sys-1: 1, a-1: 1}}
timeline:
  - wait: 2m
  - fault: {hurtNodes: {group: a, defect: silent}}
  - wait: 40m
expect: {pods: {web: {running: 2}}}
