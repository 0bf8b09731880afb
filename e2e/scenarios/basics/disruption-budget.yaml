version: 1
name: disruption-budget
description: >
  Two nodes are nearly idle. The one whose pod has no disruption budget left stays, and its
  neighbour is drained.
rigs: [virtual, local, kind]
emulator: true

flags:
  - --scan-interval=2s
  - --scale-down-unneeded-time=10s

aws:
  timing: {reaction: 1s, pending: 1s, boot: 5s, terminating: 2s}
  groups:
    general: {desired: 3}

objects:
  - kind: Pod
    metadata: {name: database}
    spec:
      containers: [{resources: {requests: {cpu: "1"}}}]
  - kind: Deployment
    metadata: {name: guarded}
    spec: &small
      template:
        spec:
          containers: [{resources: {requests: {cpu: 200m}}}]
  - kind: Deployment
    metadata: {name: movable}
    spec: *small
  - kind: PodDisruptionBudget
    metadata: {name: guarded}
    spec: {minAvailable: 1, selector: {matchLabels: {app: guarded}}}

placement:
  database: {general-1: 1}
  guarded: {general-2: 1}
  movable: {general-3: 1}

timeline:
  - until: {nodes: {general-3: {present: false}}}
    within: 2m
  - hold: {nodes: {general-2: {present: true, tainted: false}}}
    for: 20s

expect:
  groups:
    general: {desired: 2, scaleUps: 0, removed: 1, endedByCloud: 0}
  pods:
    guarded: {running: 1, evicted: 0}
    movable: {running: 1, evicted: 1}
