version: 1
name: group-joins-again
description: >
  For 40 minutes no instance joins. Once one has, the backoff ends and the other pods get their nodes.
aws: {groups: {general: {desired: 3, max: 60}}}
objects:
  - kind: Deployment
    metadata: {name: web}
    spec:
      replicas: 3
      template:
        spec: {containers: [{resources: {requests: {cpu: 1500m}}}]}
timeline:
  - wait: 5m
  - fault: {badBoots: {defect: silent, for: 40m}}
  - scale: {web: 13}
  - until: {pods: {web: {running: 4..}}}
    within: 2h
  - until: {pods: {web: {running: 13}}}
    within: 3m
