version: 1
name: one-zone-is-born-hurt
description: Nodes are born under memory pressure in one zone, which db needs. web can run in the two sound zones.
aws: {groups: {g: {max: 100, desired: 3, zones: [eu-central-1a, eu-central-1b, eu-central-1c]}}}
objects:
  - {kind: Deployment, metadata: {name: web}, spec: {replicas: 3, template: {spec: {containers: [{resources: {requests: {cpu: 1500m}}}]}}}}
  - {kind: Deployment, metadata: {name: db}, spec: {replicas: 0, template: {spec: {nodeSelector: {topology.kubernetes.io/zone: eu-central-1c}, containers: [{resources: {requests: {cpu: 1500m}}}]}}}}
timeline:
  - fault: {badBoots: {zone: eu-central-1c, defect: {pressure: memory}}}
  - scale: {db: 1}
  - at: 3h10m
  - scale: {web: 5}
  - until: {pods: {web: {running: 5}}}
    within: 10m
expect: {pods: {web: {running: 5}}}
variants:
  without-db:
    objects: [{kind: Deployment, metadata: {name: db}, spec: {template: {spec: {containers: [{resources: {requests: {cpu: 10m}}}]}}}}]
