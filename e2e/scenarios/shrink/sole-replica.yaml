version: 1
name: sole-replica
description: >
  With the option, an underused node stays while it holds a workload's only ready replica, and goes
  once there is a second elsewhere.

flags: [--spare-sole-replicas]

aws:
  groups:
    general: {desired: 2}

objects:
  - kind: Pod
    metadata: {name: database}
    spec:
      containers: [{resources: {requests: {cpu: 1000m}}}]
  - kind: Deployment
    metadata: {name: web}
    spec:
      replicas: 1
      template:
        spec:
          containers: [{resources: {requests: {cpu: 300m}}}]

placement:
  database: {general-1: 1}
  web: {general-2: 1}

timeline:
  - wait: 30m
  - expect: {nodes: {general-2: {present: true, tainted: false, reason: "only ready replica"}}}
  - patch: {Node/general-2: {spec: {unschedulable: true}}}
  - scale: {web: 2}
  - wait: 15m

expect: {nodes: {general-2: {present: false}}, pods: {web: {running: 2, evicted: 1}}}

variants:
  by-default:
    description: Without the option the replica is moved, as Cluster Autoscaler would move it.
    flags: [--spare-sole-replicas=false]
    timeline: [{wait: 15m}]
    expect: {nodes: {general-2: {present: false}}, pods: {web: {running: 1, evicted: 1, lost: 0}}}
  by-budget:
    description: A disruption budget spares it without the option.
    flags: [--spare-sole-replicas=false]
    objects:
      - kind: PodDisruptionBudget
        metadata: {name: web}
        spec: {minAvailable: 1, selector: {matchLabels: {app: web}}}
    timeline: [{wait: 30m}]
    expect: {nodes: {general-2: {present: true, tainted: false, reason: "no disruption left in budget default/web"}}}
