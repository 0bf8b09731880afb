version: 1
name: passing-taints
description: >
  New nodes carry a taint for five minutes. Unless a flag says that it passes, it is taken to be
  part of the group, and the group is not grown for a second pod meanwhile.

aws:
  groups:
    general:
      launchTemplate:
        instanceType: m5.large
        node:
          startupTaints: [{taint: "example.com/warming:NoSchedule", removedAfter: 5m}]

unpredictable: [general]

objects:
  - kind: Deployment
    metadata: {name: web}
    spec:
      replicas: 1
      template:
        spec:
          containers: [{resources: {requests: {cpu: 1500m}}}]

timeline:
  - wait: 5m
  - scale: {web: 2}
  - wait: 20s

expect: {groups: {general: {desired: 1}}}

variants:
  startup-taint:
    flags: [--startup-taint=example.com/warming]
    expect: &grown {groups: {general: {desired: 2}}}
  ignore-taint:
    flags: [--ignore-taint=example.com/warming]
    expect: *grown
  startup-taint-prefix:
    flags: [--startup-taint-prefix=example.com/]
    expect: *grown
  status-taint:
    description: A taint on a ready node is not expected on the next one.
    flags: [--status-taint=example.com/warming]
    aws: &started {groups: {general: {desired: 1, launchTemplate: {node: {startupTaints: [], taints: ["example.com/warming:NoSchedule"]}}}}}
    timeline: [{wait: 20s}]
    expect: *grown
  lasting-taint:
    aws: *started
    timeline: [{wait: 20s}]
  max-node-startup-time:
    description: A node that keeps its start-up taint for longer than this has failed.
    flags: [--startup-taint=example.com/warming, --max-node-startup-time=2m]
    timeline: [{wait: 4m}]
    expect: {events: [nodes fail to become ready]}
  startup-time-by-tag:
    description: The same limit, for one group.
    flags: [--startup-taint=example.com/warming]
    aws:
      groups:
        general:
          tags: {k8s.io/cluster-autoscaler/node-template/autoscaling-options/maxnodestartuptime: 2m}
    timeline: [{wait: 4m}]
    expect: {events: [nodes fail to become ready]}
