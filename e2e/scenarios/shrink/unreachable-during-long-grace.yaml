version: 1
name: unreachable-during-long-grace
description: >
  A node is unreachable for 90 seconds while a pod uses its two hours to stop. That does not end them.
aws: {groups: {general: {desired: 2}}}
objects:
  - kind: Deployment
    metadata: {name: worker}
    spec:
      replicas: 1
      template:
        metadata: {annotations: {sim.plimsoll.dev/shutdown-time: 110m}}
        spec: {terminationGracePeriodSeconds: 7200, containers: [{resources: {requests: {cpu: 600m}}}]}
  - kind: Deployment
    metadata: {name: web}
    spec: {replicas: 1, template: {spec: {containers: [{resources: {requests: {cpu: 1500m}}}]}}}
placement: {worker: {general-2: 1}, web: {general-1: 1}}
timeline:
  - wait: 1m
  - scale: {worker: 0}
  - wait: 40m
  - fault: {hurtNodes: {node: general-2, defect: silent, for: 90s}}
  - hold: {total: {removed: 0}}
    for: 5m
