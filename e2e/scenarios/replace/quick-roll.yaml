version: 1
name: quick-roll
description: A full group of two gets a new launch template version, in real time on the real rigs.
rigs: [virtual, local, kind]
flags: [--replace-outdated-nodes, --scan-interval=2s]
aws:
  timing: {reaction: 1s, pending: 1s, boot: 5s, terminating: 2s}
  groups:
    apps: {desired: 2}
objects:
  - kind: Deployment
    metadata: {name: web}
    spec: {replicas: 4, template: {spec: {containers: [{resources: {requests: {cpu: 900m}}}]}}}
  - {kind: PodDisruptionBudget, metadata: {name: web}, spec: {maxUnavailable: 2, selector: {matchLabels: {app: web}}}}
timeline:
  - cloud: {newTemplateVersion: {group: apps, template: {userData: "#!/bin/bash\necho patched"}}}
  - until: {nodes: {apps-1: {present: false}, apps-2: {present: false}}, pods: {web: {running: 4}}}
    within: 4m
expect:
  groups: {apps: {desired: 2, launched: 2}}
  pods: {web: {lost: 0, evicted: 4}}
