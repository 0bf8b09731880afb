version: 1
name: pods-tied-to-a-zone
description: >
  The pod of an outdated node needs its zone, which has the most instances. Where LaunchInstances is
  permitted, the new node is launched there, and none is added in the hope of reaching it.
flags: [--replace-outdated-nodes]
aws:
  deniedActions: []
  quirks: {randomZoneTies: true}
  groups:
    general:
      max: 6
      desired: 2
      zones: [eu-central-1a, eu-central-1b, eu-central-1c]
      instances: [{zone: eu-central-1c}, {zone: eu-central-1c}]
      suspendedProcesses: [AZRebalance]
objects:
  - kind: StatefulSet
    metadata: {name: db}
    spec:
      replicas: 2
      template:
        spec:
          nodeSelector: {topology.kubernetes.io/zone: eu-central-1c}
          containers: [{resources: {requests: {cpu: 1500m}}}]
timeline:
  - wait: 1m
  - cloud: {newTemplateVersion: {group: general, template: {userData: "#!/bin/bash\necho patched"}}}
  - wait: 1h
expect:
  nodes: {general-1: {present: false}, general-2: {present: false}}
  pods: {db: {running: 2, evicted: 2}}
  total: {launched: 2}
