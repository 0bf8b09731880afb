version: 1
name: deletion-burst
description: >
  A hundred nodes of twenty groups become idle at once while Auto Scaling throttles. Reads stay
  within a budget, and a scale-up in the middle of it still gets through.

flags: [--scale-down-unneeded-time=2m]

aws:
  groups:
    urgent:
      launchTemplate: {instanceType: m5.2xlarge}
    pool-01: &pool {desired: 5}
    pool-02: *pool
    pool-03: *pool
    pool-04: *pool
    pool-05: *pool
    pool-06: *pool
    pool-07: *pool
    pool-08: *pool
    pool-09: *pool
    pool-10: *pool
    pool-11: *pool
    pool-12: *pool
    pool-13: *pool
    pool-14: *pool
    pool-15: *pool
    pool-16: *pool
    pool-17: *pool
    pool-18: *pool
    pool-19: *pool
    pool-20: *pool

objects:
  - kind: Deployment
    metadata: {name: urgent}
    spec:
      replicas: 0
      template:
        spec:
          containers: [{resources: {requests: {cpu: "4"}}}]

timeline:
  - cloud: {throttle: {perSecond: 1, burst: 10}}
  - until: {total: {removed: 15..}}
    within: 5m
  - scale: {urgent: 1}
  - until: {groups: {urgent: {desired: 1}}}
    within: 45s
  - until: {total: {removed: 100}}
    within: 20m

expect:
  pods: {urgent: {running: 1}}
  # A read before and after each write, and the polls. Reading every group each time would be 2,000.
  total: {calls: {DescribeAutoScalingGroups: ..400}}
