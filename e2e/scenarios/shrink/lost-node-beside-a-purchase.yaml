version: 1
name: lost-node-beside-a-purchase
description: >
  A busy node comes to name the wrong instance while a scale-up of its group is unfilled. The next leader
  does not take its instance for that scale-up's.
flags: [--max-node-provision-time=3m]
aws:
  groups:
    general: {desired: 2, launchTemplate: {instanceType: m5.large}}
objects:
  - kind: Deployment
    metadata: {name: web}
    spec: {replicas: 2, template: {spec: {containers: [{resources: {requests: {cpu: 1500m}}}]}}}
timeline:
  - wait: 1m
  - cloud: {noCapacity: {group: general, afterLaunching: 1}}
  - scale: {web: 5}
  - wait: 5s
  - fault: {hurtNodes: {node: general-2, defect: {providerId: wrong}}}
  - wait: 2m
  - plimsoll: restart
  - wait: 10m
expect: {pods: {web: {lost: 0}}, groups: {general: {removed: 0}}}
