version: 1
name: never-joins-across-a-restart
description: >
  An instance is launched between two leaders, and never joins. The cloud tells when it was launched, so
  an older Node of no group, with no provider ID, cannot be its own.
aws: {groups: {general: {desired: 1}}}
objects:
  - kind: Node
    metadata: {name: onprem}
    status: {capacity: {cpu: "2", memory: 8Gi, pods: "20"}}
  - kind: Deployment
    metadata: {name: web}
    spec: {replicas: 2, template: {spec: {containers: [{resources: {requests: {cpu: 1500m}}}]}}}
timeline:
  - wait: 10m
  - fault: {badBoots: {count: 1, defect: silent}}
  - scale: {web: 3}
  - until: {total: {scaleUps: 1}}
    within: 30s
  - wait: 1s
  - plimsoll: restart
  - until: {pods: {web: {running: 3}}, groups: {general: {instances: 2}}}
    within: 20m
