version: 1
name: second-looks
description: >
  A node joins and takes its pod seconds before its provision time is up, and the watch shows that only
  afterwards. The list before the termination finds it.
flags: [--max-node-provision-time=2m]
kubernetes: {watchLag: 20s}
aws:
  timing: {boot: 110s}
  groups:
    general: {desired: 1, max: 30, launchTemplate: {instanceType: m5.large}}
objects:
  - kind: Deployment
    metadata: {name: web}
    spec: {replicas: 1, template: {spec: {containers: [{resources: {requests: {cpu: 1500m}}}]}}}
timeline:
  - wait: 5m
  - scale: {web: 2}
  - wait: 10m
expect:
  groups: {general: {launched: 1, removed: 0}}
  pods: {web: {running: 2, lost: 0}}
variants:
  busy-behind-a-stale-watch:
    description: The watch is known to be stale when an idle node takes a pod. That node is not even cordoned.
    kubernetes: {watchLag: 20ms}
    aws: {groups: {general: {desired: 2}}}
    placement: {web: {general-1: 1}}
    timeline:
      - at: 8m
      - staleWatch: {kinds: [Pod], for: 30m}
      - apply: [{kind: Pod, metadata: {name: one}, spec: {nodeName: general-1}}]
      - at: 9m
      - apply: [{kind: Pod, metadata: {name: two}, spec: {nodeName: general-1}}]
      - at: 9m59s990ms
      - scale: {web: 2}
      - hold: {nodes: {general-2: {cordoned: false}}}
        for: 5m
    expect: {total: {removed: 0}}
  burst-while-a-boot-is-late:
    description: The group's newest instance is taking far too long to join, so twenty more pods get few nodes.
    kubernetes: {watchLag: 20ms}
    flags: [--max-node-provision-time=15m]
    timeline:
      - cloud: {neverRegister: {group: general}}
      - scale: {web: 2}
      - wait: 9m
      - scale: {web: 22}
      - wait: 2m
    expect: {groups: {general: {bought: ..4}}}
