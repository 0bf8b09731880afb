version: 1
name: killed-mid-drain
description: >
  Plimsoll is killed while a pod is shutting down. The next leader finishes the removal, and terminates
  the instance once.
rigs: [virtual, local, kind]

flags:
  - --scan-interval=2s
  - --scale-down-unneeded-time=6s
  - --node-delete-delay-after-taint=2s
  - --leader-elect-lease-duration=6s
  - --leader-elect-renew-deadline=4s
  - --leader-elect-retry-period=1s

aws:
  timing: {reaction: 1s, pending: 1s, boot: 5s, terminating: 2s}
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
        metadata: {annotations: {sim.plimsoll.dev/shutdown-time: 20s}}
        spec:
          containers: [{resources: {requests: {cpu: 300m}}}]

placement:
  database: {general-1: 1}
  web: {general-2: 1}

timeline:
  - until: {pods: {web: {evicted: 1}}}
    within: 1m
  - plimsoll: restart
  - until: {nodes: {general-2: {present: false}}}
    within: 2m

expect:
  groups:
    general: {desired: 1, removed: 1, scaleUps: 0, endedByCloud: 0}
  pods:
    web: {running: 1, evicted: 1, lost: 0}

variants:
  wanted-again:
    description: The node is annotated to stay while nobody leads, so the removal is undone.
    rigs: [virtual, local, kind]
    timeline:
      - until: {pods: {web: {evicted: 1}}}
        within: 1m
      - plimsoll: kill
      - patch: {Node/general-2: {metadata: {annotations: {cluster-autoscaler.kubernetes.io/scale-down-disabled: "true"}}}}
      - plimsoll: start
      - until: {nodes: {general-2: {tainted: false}}}
        within: 1m
    expect: {nodes: {general-2: {present: true, cordoned: false}}}
  cordoned-by-a-person:
    description: Undoing the removal leaves a cordon that was there before it.
    timeline:
      - patch: {Node/general-2: {spec: {unschedulable: true}}}
      - until: {pods: {web: {evicted: 1}}}
        within: 1m
      - plimsoll: kill
      - patch: {Node/general-2: {metadata: {annotations: {cluster-autoscaler.kubernetes.io/scale-down-disabled: "true"}}}}
      - plimsoll: start
      - wait: 1m
    expect: {nodes: {general-2: {present: true, tainted: false, cordoned: true}}}
  begun-by-cluster-autoscaler:
    description: A removal that Cluster Autoscaler began is finished without waiting for a timer.
    flags: [--scale-down-unneeded-time=1h]
    timeline:
      - plimsoll: kill
      - patch: {Node/general-2: {spec: {unschedulable: true, taints: [{key: ToBeDeletedByClusterAutoscaler, value: "1700000000", effect: NoSchedule}]}}}
      - plimsoll: start
      - wait: 2m
  cannot-be-finished:
    description: One whose pods cannot move loses its taint.
    flags: [--scale-down-unneeded-time=1h]
    timeline:
      - plimsoll: kill
      - patch: {Node/general-1: {spec: {taints: [{key: ToBeDeletedByClusterAutoscaler, value: "1700000000", effect: NoSchedule}]}}}
      - plimsoll: start
      - wait: 2m
    expect:
      nodes:
        general-1: {present: true, tainted: false, cordoned: false}
      events: [ClusterAutoscalerCleanup]
  termination-times-out:
    description: AWS terminates the instance but the reply is lost. It is not asked again.
    first: [{cloud: {writeTimesOut: {group: general}}}]
    timeline: [{wait: 10m}]
  termination-is-lost:
    description: The request never reaches AWS, and is made again once reads show that.
    first: [{cloud: {writeTimesOut: {group: general, lost: true}}}]
    timeline: [{wait: 10m}]
  termination-denied:
    description: A removal that AWS refuses is undone.
    first: [{cloud: {denyActions: {actions: ["autoscaling:TerminateInstanceInAutoScalingGroup"]}}}]
    timeline: [{wait: 3m}]
    expect: {nodes: {general-2: {present: true, tainted: false, cordoned: false, reason: could not be terminated}}}
