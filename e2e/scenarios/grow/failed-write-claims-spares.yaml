version: 1
name: failed-write-claims-spares
description: >
  A scale-up is refused while a spare node launches, and its pods get nodes in another group if chance has it. They must
  not go on claiming each spare that comes, so that it is bought again.
seed: 2
flags: [--expander=random, "--headroom=nodes=1,group=first"]
aws:
  quirks: {setDesiredRefusedWhileScaling: true}
  timing: {reaction: 1s}
  groups: {first: {desired: 0, max: 20}, second: {desired: 0, max: 20}}
objects:
  - kind: Deployment
    metadata: {name: web}
    spec: {replicas: 0, template: {spec: {containers: [{resources: {requests: {cpu: 1500m}}}]}}}
timeline:
  - wait: 1s
  - scale: {web: 8}
  - wait: 5m
expect: {pods: {web: {running: 8}}, total: {bought: 9..10}}
