version: 1
name: dead-node-with-long-grace
description: >
  No kubelet acts on the deletion of a dead node's pod, so its six hours to stop do not keep the node.
aws: {groups: {general: {desired: 3}}}
objects:
  - kind: StatefulSet
    metadata: {name: db}
    spec:
      replicas: 3
      template:
        spec: {terminationGracePeriodSeconds: 21600, containers: [{resources: {requests: {cpu: 1200m}}}]}
timeline:
  - wait: 15m
  - cloud: {kubeletStops: {instance: general-1}}
  - until: {total: {removed: 1}, pods: {db: {running: 3}}}
    within: 35m
