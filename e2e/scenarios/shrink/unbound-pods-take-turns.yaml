version: 1
name: unbound-pods-take-turns
description: >
  Four pods that their scheduler never binds fit the one node that may be added. They do not keep it in turn.
flags: [--bypassed-scheduler-names=batch]
aws: {groups: {general: {desired: 0, max: 1}}}
objects:
  - kind: Deployment
    metadata: {name: etl}
    spec:
      replicas: 4
      template:
        spec: {schedulerName: batch, containers: [{resources: {requests: {cpu: 1500m}}}]}
timeline:
  - until: {total: {removed: 1}}
    within: 40m
