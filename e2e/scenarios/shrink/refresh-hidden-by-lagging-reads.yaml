version: 1
name: refresh-hidden-by-lagging-reads
description: A refresh has just launched an instance that reads do not show. Lowering the group now would let AWS choose a victim.
flags: [--scale-down-unneeded-time=1m]
aws: {groups: {g: {desired: 3, terminationPolicy: OldestInstance}}}
objects:
  - {kind: Deployment, metadata: {name: web}, spec: {replicas: 2, template: {spec: {containers: [{resources: {requests: {cpu: 1500m}}}]}}}}
placement: {web: {g-2: 1, g-3: 1}}
timeline:
  - cloud: {laggingReads: {lag: 20s}}
  - wait: 61s
  - cloud: {instanceRefresh: {group: g, warmup: 5m}}
  - wait: 2m
expect: {pods: {web: {lost: 0}}}
