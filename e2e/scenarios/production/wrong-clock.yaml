version: 1
name: wrong-clock
description: >
  The clock of Plimsoll's machine is two minutes ahead. A drained pod still gets its grace period.
flags: [--expander=priority, --scale-down-unneeded-time=1m, --scale-down-delay-after-add=1m]
aws:
  groups: {cheap: {desired: 2}, expensive: {}}
objects:
  - kind: ConfigMap
    metadata: {name: cluster-autoscaler-priority-expander, namespace: kube-system}
    data: {priorities: "{20: [cheap], 10: [expensive]}"}
  - kind: Deployment
    metadata: {name: web}
    spec:
      replicas: 0
      template:
        spec:
          containers: [{resources: {requests: {cpu: 1500m}}}]
  - kind: Deployment
    metadata: {name: slow}
    spec:
      replicas: 2
      template:
        metadata: {annotations: {sim.plimsoll.dev/shutdown-time: 50s}}
        spec:
          terminationGracePeriodSeconds: 60
          containers: [{resources: {requests: {cpu: 100m}}}]
placement: {slow: {cheap-1: 1, cheap-2: 1}}
timeline:
  - clock: {ahead: 2m}
  - until: {pods: {slow: {evicted: 1}}}
    within: 2m
  - hold: {total: {removed: 0}}
    for: 45s
  - until: {total: {removed: 1}}
    within: 20s
expect:
  pods: {slow: {lost: 0}}
variants:
  fallback-when-ahead:
    timeline:
      - clock: {ahead: 45s}
      - cloud: {noCapacity: {group: cheap}}
      - scale: {web: 3}
      - until: {groups: {expensive: {bought: 1}}}
        within: 12s
  old-failure-when-behind:
    description: A failure from before the purchase is not taken for its result.
    flags: [--initial-node-group-backoff-duration=1m, --scale-down-enabled=false]
    aws: {groups: {cheap: {desired: 0}, expensive: {desired: 1}}}
    without: [Deployment/slow]
    placement: {}
    timeline:
      - clock: {behind: 10m}
      - cloud: {noCapacity: {group: cheap, for: 30s}}
      - scale: {web: 2}
      - wait: 3m
      - plimsoll: restart
      - wait: 1m
      - scale: {web: 3}
      - wait: 2m
    expect:
      groups: {cheap: {launched: 1}, expensive: {bought: 1}}
  next-leader-is-ahead:
    description: The times that one leader stored do not make instances overdue for the next.
    aws: {timing: {boot: 3m}}
    timeline:
      - scale: {web: 4}
      - wait: 1m
      - clock: {ahead: 20m}
      - plimsoll: restart
      - until: {pods: {web: {running: 4}}}
        within: 150s
    expect:
      total: {removed: 0, bought: 2}
