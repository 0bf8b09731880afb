version: 1
name: day-of-load
description: >
  A day of rising and falling load over five groups, with two batch runs and no Spot capacity for
  the four hours of the morning rise. Its variants measure what consolidation saves.

flags: ["--expander=priority,least-waste"]

aws:
  groups:
    spot: {max: 40, launchTemplate: {instanceType: m5.xlarge, spot: true}}
    small: {max: 40, launchTemplate: {instanceType: m5.large}}
    medium: {max: 40, launchTemplate: {instanceType: m5.xlarge}}
    large: {max: 40, launchTemplate: {instanceType: m5.4xlarge}}
    memory: {max: 40, launchTemplate: {instanceType: r5.xlarge}}

objects:
  - kind: ConfigMap
    metadata: {name: cluster-autoscaler-priority-expander, namespace: kube-system}
    data: {priorities: '{20: [spot], 10: [".*"]}'}
  - kind: DaemonSet
    metadata: {name: agent}
    spec:
      template:
        spec:
          containers: [{resources: {requests: {cpu: 100m, memory: 128Mi}}}]
  - kind: Deployment
    metadata: {name: web}
    spec:
      replicas: 12
      template:
        metadata: {annotations: {sim.plimsoll.dev/ready-after: 10s}}
        spec:
          containers: [{resources: {requests: {cpu: 500m, memory: 1Gi}}}]
  - kind: Deployment
    metadata: {name: api}
    spec:
      replicas: 6
      template:
        metadata: {annotations: {sim.plimsoll.dev/ready-after: 30s}}
        spec:
          containers: [{resources: {requests: {cpu: 1, memory: 3Gi}}}]
  - kind: Deployment
    metadata: {name: cache}
    spec:
      replicas: 2
      template:
        spec:
          containers: [{resources: {requests: {cpu: 500m, memory: 6Gi}}}]
  - kind: Deployment
    metadata: {name: batch}
    spec:
      replicas: 0
      template:
        spec:
          containers: [{resources: {requests: {cpu: 3, memory: 8Gi}}}]
  - kind: PodDisruptionBudget
    metadata: {name: web}
    spec: {maxUnavailable: 25%, selector: {matchLabels: {app: web}}}
  - kind: PodDisruptionBudget
    metadata: {name: api}
    spec: {maxUnavailable: 1, selector: {matchLabels: {app: api}}}

timeline:
  - at: 30m
  - scale: {web: 12, api: 6, cache: 2, batch: 0}
  - at: 1h
  - scale: {web: 12, api: 6, cache: 2, batch: 0}
  - at: 1h30m
  - scale: {web: 12, api: 6, cache: 2, batch: 0}
  - at: 2h
  - scale: {web: 12, api: 6, cache: 2, batch: 12}
  - at: 2h30m
  - scale: {web: 12, api: 6, cache: 2, batch: 12}
  - at: 3h
  - scale: {web: 12, api: 6, cache: 2, batch: 12}
  - at: 3h30m
  - scale: {web: 12, api: 6, cache: 2, batch: 12}
  - at: 4h
  - scale: {web: 12, api: 6, cache: 2, batch: 0}
  - at: 4h30m
  - scale: {web: 12, api: 6, cache: 2, batch: 0}
  - at: 5h
  - scale: {web: 12, api: 7, cache: 2, batch: 0}
  - at: 5h30m
  - scale: {web: 13, api: 8, cache: 2, batch: 0}
  - at: 6h
  - scale: {web: 16, api: 10, cache: 2, batch: 0}
  - at: 6h30m
  - scale: {web: 20, api: 11, cache: 2, batch: 0}
  - at: 7h
  - scale: {web: 25, api: 13, cache: 2, batch: 0}
  - cloud: {noCapacity: {group: spot, for: 4h}}
  - at: 7h30m
  - scale: {web: 30, api: 15, cache: 3, batch: 0}
  - at: 8h
  - scale: {web: 36, api: 17, cache: 3, batch: 0}
  - at: 8h30m
  - scale: {web: 42, api: 19, cache: 3, batch: 0}
  - at: 9h
  - scale: {web: 48, api: 21, cache: 4, batch: 0}
  - at: 9h30m
  - scale: {web: 55, api: 23, cache: 4, batch: 0}
  - at: 10h
  - scale: {web: 61, api: 25, cache: 5, batch: 0}
  - at: 10h30m
  - scale: {web: 67, api: 26, cache: 5, batch: 0}
  - at: 11h
  - scale: {web: 73, api: 28, cache: 6, batch: 0}
  - at: 11h30m
  - scale: {web: 78, api: 29, cache: 6, batch: 0}
  - at: 12h
  - scale: {web: 82, api: 29, cache: 7, batch: 0}
  - at: 12h30m
  - scale: {web: 85, api: 30, cache: 7, batch: 0}
  - at: 13h
  - scale: {web: 88, api: 30, cache: 7, batch: 0}
  - at: 13h30m
  - scale: {web: 89, api: 30, cache: 8, batch: 0}
  - at: 14h
  - scale: {web: 90, api: 29, cache: 8, batch: 0}
  - at: 14h30m
  - scale: {web: 89, api: 29, cache: 8, batch: 0}
  - at: 15h
  - scale: {web: 88, api: 28, cache: 8, batch: 0}
  - at: 15h30m
  - scale: {web: 85, api: 26, cache: 8, batch: 0}
  - at: 16h
  - scale: {web: 82, api: 25, cache: 8, batch: 0}
  - at: 16h30m
  - scale: {web: 78, api: 23, cache: 8, batch: 0}
  - at: 17h
  - scale: {web: 73, api: 21, cache: 7, batch: 0}
  - at: 17h30m
  - scale: {web: 67, api: 19, cache: 7, batch: 0}
  - at: 18h
  - scale: {web: 61, api: 17, cache: 7, batch: 0}
  - at: 18h30m
  - scale: {web: 55, api: 15, cache: 6, batch: 0}
  - at: 19h
  - scale: {web: 48, api: 13, cache: 6, batch: 6}
  - at: 19h30m
  - scale: {web: 42, api: 11, cache: 5, batch: 6}
  - at: 20h
  - scale: {web: 36, api: 10, cache: 5, batch: 6}
  - at: 20h30m
  - scale: {web: 30, api: 8, cache: 4, batch: 0}
  - at: 21h
  - scale: {web: 25, api: 7, cache: 4, batch: 0}
  - at: 21h30m
  - scale: {web: 20, api: 6, cache: 3, batch: 0}
  - at: 22h
  - scale: {web: 16, api: 6, cache: 3, batch: 0}
  - at: 22h30m
  - scale: {web: 13, api: 6, cache: 3, batch: 0}
  - at: 23h
  - scale: {web: 12, api: 6, cache: 2, batch: 0}
  - at: 23h30m
  - scale: {web: 12, api: 6, cache: 2, batch: 0}
  - at: 24h

expect: {total: {pending: 0, lost: 0, endedByCloud: 0}}

variants:
  consolidated:
    description: The same day with consolidation.
    flags: [--consolidate]
  on-demand:
    description: The same day with On-Demand groups only.
    aws: {groups: {spot: {max: 0, launchTemplate: {spot: false}}}}
  on-demand-consolidated:
    description: And that with consolidation, where moves cost nothing.
    flags: [--consolidate, --consolidation-move-cost=0]
    aws: {groups: {spot: {max: 0, launchTemplate: {spot: false}}}}
  on-demand-steered:
    description: And with ReplicaSets emptying the newest nodes, which then go quickly.
    flags: [--set-pod-deletion-cost, --scale-down-unneeded-time=1m, --scale-down-delay-after-add=1m]
    aws: {groups: {spot: {max: 0, launchTemplate: {spot: false}}}}
