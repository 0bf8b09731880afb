version: 1
name: terminations-cannot-be-made
description: >
  AWS does not answer, so no instance could be terminated, nor another launched. No node is drained.
aws: {groups: {general: {desired: 5}}}
objects:
  - kind: Deployment
    metadata: {name: web}
    spec:
      replicas: 5
      template:
        spec: {containers: [{resources: {requests: {cpu: 300m}}}]}
placement: {web: {general-1: 1, general-2: 1, general-3: 1, general-4: 1, general-5: 1}}
timeline:
  - wait: 8m
  - cloud: {outage: {for: 30m}}
  - hold: {total: {evicted: 0}}
    for: 29m
  - until: {groups: {general: {desired: 1}}}
    within: 10m
variants:
  denied:
    description: IAM denies terminations. After a drain in vain, the group's others wait ever longer.
    aws: {deniedActions: ["autoscaling:TerminateInstanceInAutoScalingGroup"]}
    timeline: [{wait: 4h}]
    expect: {total: {evicted: 1..8}}
