version: 1
name: maintenance-with-slow-drains
description: >
  Five nodes get a maintenance notice, and each drain takes nine minutes. Each replacement is bought once.
flags: [--replace-interrupted-nodes]
aws: {groups: {general: {desired: 5, max: 20}}}
objects:
  - kind: Deployment
    metadata: {name: web}
    spec:
      replicas: 5
      template:
        metadata: {annotations: {sim.plimsoll.dev/shutdown-time: 9m}}
        spec: {terminationGracePeriodSeconds: 600, containers: [{resources: {requests: {cpu: 1200m}}}]}
timeline:
  - wait: 5m
  - fault: {hurtNodes: {group: general, defect: {taint: "aws-node-termination-handler/scheduled-maintenance=x:NoSchedule"}}}
  - wait: 90m
expect: {total: {bought: 5, removed: 5}}
