version: 1
name: one-bad-zone-and-any-pod
description: Nodes are born under memory pressure in one zone of three. web can run in any zone.
aws: {groups: {g: {max: 100, desired: 5, zones: [eu-central-1a, eu-central-1b, eu-central-1c]}}}
objects:
  - {kind: Deployment, metadata: {name: web}, spec: {replicas: 5, template: {spec: {containers: [{resources: {requests: {cpu: 1500m}}}]}}}}
timeline:
  - fault: {badBoots: {zone: eu-central-1c, defect: {pressure: memory}}}
  - scale: {web: 6}
  - at: 30m
  - scale: {web: 7}
  - at: 1h
  - scale: {web: 8}
  - wait: 10m
expect: {pods: {web: {running: 8}}}
variants:
  no-rebalance: {aws: {groups: {g: {suspendedProcesses: [AZRebalance]}}}}
  zone-can-be-named: {aws: {deniedActions: []}}
