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
variants:
  beside-other-drains:
    description: Another group's slow drains do not take the turn for which a node was bought.
    aws: {groups: {general: {desired: 8}, due: {desired: 1, launchTemplate: {node: {labels: {pool: due}}}}}}
    objects:
      - kind: Deployment
        metadata: {name: web}
        spec: {replicas: 8, template: {spec: {containers: [{resources: {requests: {cpu: 200m}}}]}}}
      - kind: Deployment
        metadata: {name: api}
        spec: {replicas: 1, template: {spec: {nodeSelector: {pool: due}, containers: [{resources: {requests: {cpu: 1800m}}}]}}}
    timeline:
      - wait: 12m
      - fault: {hurtNodes: {group: due, defect: {taint: "aws-node-termination-handler/scheduled-maintenance=x:NoSchedule"}}}
      - until: {groups: {due: {removed: 1}}}
        within: 3m
    expect: {total: {bought: 1, removed: 1..}}
