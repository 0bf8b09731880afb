version: 1
name: two-workloads-test-one-taint
description: >
  Every node has a taint that nothing declares, and two workloads wait. The node that tests it for one would
  hold the other's pod too, so they cannot take turns to escape the doubling wait.
flags:
  - --initial-node-group-backoff-duration=1m
  - --max-node-startup-time=2m
  - --scale-down-unneeded-time=1m
  - --scale-down-delay-after-add=1m
aws:
  timing: {boot: 45s}
  groups:
    general: {desired: 0, max: 40, launchTemplate: {node: {taints: ["node.kubernetes.io/pool=platform:NoSchedule"]}}}
objects:
  - kind: Deployment
    metadata: {name: cache}
    spec: {replicas: 2, template: {spec: {priority: 1000, containers: [{resources: {requests: {cpu: 100m, memory: 5Gi}}}]}}}
  - kind: Deployment
    metadata: {name: web}
    spec: {replicas: 0, template: {spec: {containers: [{resources: {requests: {cpu: 1200m}}}]}}}
timeline:
  - wait: 2m20s
  - scale: {cache: 7}
  - wait: 3m30s
  - scale: {web: 1}
  - wait: 4h
expect:
  groups: {general: {launched: ..25}}
