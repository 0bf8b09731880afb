version: 1
name: nodes-that-never-start
description: >
  Every node keeps its start-up taint, and the pod fits no other group. Each retry costs a node, so the
  wait goes on doubling past the longest ordinary backoff.
flags: [--startup-taint=example.com/warming]
aws:
  groups:
    g: {max: 20, launchTemplate: {instanceType: m5.large}}
objects:
  - kind: Deployment
    metadata: {name: t}
    spec: {replicas: 0, template: {spec: {containers: [{resources: {requests: {cpu: 1500m}}}]}}}
timeline:
  - fault: {badBoots: {defect: {taint: "example.com/warming:NoSchedule"}}}
  - scale: {t: 1}
  - wait: 12h
  - expect: {groups: {g: {launched: ..10}}}
  - cloud: {recover: {}}
  - wait: 3h
expect: {pods: {t: {running: 1}}, groups: {g: {desired: 1}}}
