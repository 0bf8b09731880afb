version: 1
name: grow-and-shrink
description: >
  Nine pods that fit three to a node take a group from 1 to 3 in one write. Once they are deleted,
  the two idle nodes go by name and the oldest, busy one stays.
rigs: [virtual, local, kind]
emulator: true

flags:
  - --scan-interval=2s
  - --scale-down-unneeded-time=10s
  - --scale-down-delay-after-add=10s

aws:
  timing: {reaction: 1s, pending: 1s, boot: 5s, terminating: 2s}
  groups:
    general:
      min: 0
      max: 10
      desired: 1
      terminationPolicy: OldestInstance
      launchTemplate: {instanceType: m5.large}

objects:
  - kind: Pod
    metadata: {name: database}
    spec:
      containers: [{resources: {requests: {cpu: 100m}}}]
  - kind: Deployment
    metadata: {name: web}
    spec:
      replicas: 0
      template:
        spec:
          containers: [{resources: {requests: {cpu: 600m, memory: 512Mi}}}]

placement:
  database: {general-1: 1}

timeline:
  - scale: {web: 9}
  - until: {pods: {web: {running: 9}}}
    within: 1m
  - expect: {groups: {general: {desired: 3, scaleUps: 1}}}
  - delete: [Deployment/web]
  - until: {groups: {general: {desired: 1, nodes: 1}}}
    within: 2m

expect:
  groups:
    general: {scaleUps: 1, removed: 2, endedByCloud: 0}
  nodes:
    general-1: {present: true}
  pods:
    database: {running: 1}

variants:
  slow-boot:
    description: Nodes that take 40 seconds to join are still bought only once.
    aws: {timing: {boot: 40s}}
