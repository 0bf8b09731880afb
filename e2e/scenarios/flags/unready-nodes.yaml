version: 1
name: unready-nodes
description: >
  With four of six nodes unready, scaling stops. Each variant sets one flag.

aws:
  groups:
    broken: {desired: 6, max: 6}
    spare: {}

objects:
  - kind: Deployment
    metadata: {name: web}
    spec:
      replicas: 0
      template:
        spec:
          containers: [{resources: {requests: {cpu: 1500m}}}]

flags: [--scale-down-unneeded-time=2h, --scale-down-unready-time=2h]

timeline:
  - cloud: {kubeletStops: {instance: broken-1}}
  - cloud: {kubeletStops: {instance: broken-2}}
  - cloud: {kubeletStops: {instance: broken-3}}
  - cloud: {kubeletStops: {instance: broken-4}}
  - wait: 16m
  - scale: {web: 3}
  - wait: 3m

expect: {total: {bought: 0, removed: 0}, events: [ClusterUnhealthy]}

variants:
  max-total-unready-percentage:
    flags: [--max-total-unready-percentage=70]
    expect: {total: {bought: 1, removed: 0}}
  ok-total-unready-count:
    flags: [--ok-total-unready-count=4]
    expect: {total: {bought: 1, removed: 0}}
  scale-down-unready-time:
    flags: [--ok-total-unready-count=4, --scale-down-unready-time=5m]
    expect: {total: {removed: 4}}
