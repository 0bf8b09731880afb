version: 1
name: maintenance-for-all
description: >
  Three nodes get a maintenance notice at once. They are drained within the limits on parallelism.
flags: [--replace-interrupted-nodes, --max-drain-parallelism=1]
aws: {groups: {general: {desired: 3}}}
objects:
  - kind: Deployment
    metadata: {name: web}
    spec:
      replicas: 3
      template:
        metadata: {annotations: {sim.plimsoll.dev/shutdown-time: 1m}}
        spec: {terminationGracePeriodSeconds: 90, containers: [{resources: {requests: {cpu: 1200m}}}]}
timeline:
  - wait: 5m
  - fault: {hurtNodes: {group: general, defect: {taint: "aws-node-termination-handler/scheduled-maintenance=x:NoSchedule"}}}
  - until: {total: {evicted: 1..}}
    within: 5m
  - hold: {total: {evicted: 1}}
    for: 50s
  - until: {total: {removed: 3}, pods: {web: {running: 3}}}
    within: 10m
