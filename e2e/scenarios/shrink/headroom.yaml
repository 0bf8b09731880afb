version: 1
name: headroom
description: >
  Room for two more pods is kept without placeholder pods, so pods that may not preempt start at
  once. The room is bought back when it is used, and given up when it is not.

flags: ["--headroom=pods=2,cpu=1500m"]

aws:
  groups:
    general: {desired: 0}

objects:
  - {kind: PriorityClass, metadata: {name: polite}, value: 0, preemptionPolicy: Never}
  - kind: Deployment
    metadata: {name: web}
    spec:
      replicas: 0
      template:
        spec:
          priorityClassName: polite
          containers: [{resources: {requests: {cpu: 1500m}}}]

timeline:
  - wait: 30m
  - expect: {groups: {general: {nodes: 2, scaleUps: 1}}, nodes: {general-1: {reason: headroom}}}
  - scale: {web: 2}
  - until: {pods: {web: {running: 2}}}
    within: 2s
  - wait: 30m
  - expect: {groups: {general: {nodes: 4, removed: 0}}}
  - scale: {web: 0}
  - wait: 30m

expect: {groups: {general: {nodes: 2, bought: 4, removed: 2}}}

variants:
  spare-nodes:
    description: The same with two whole nodes.
    flags: ["--headroom=nodes=2,group=general"]
  spare-nodes-stay-empty:
    description: Small pods go to a node that is in use rather than to the spare, so nothing more is bought.
    flags: ["--headroom=nodes=1,group=general"]
    aws: {groups: {general: {desired: 1}}}
    objects:
      - kind: Pod
        metadata: {name: database}
        spec:
          containers: [{resources: {requests: {cpu: 1000m}}}]
      - kind: Deployment
        metadata: {name: small}
        spec:
          replicas: 0
          template:
            spec:
              containers: [{resources: {requests: {cpu: 100m}}}]
    placement: {database: {general-1: 1}}
    timeline: [{wait: 5m}, {scale: {small: 3}}, {wait: 1h}]
    expect: {groups: {general: {nodes: 2, bought: 1}}, pods: {small: {running: 3, evicted: 0, onlyOn: [general-1]}}}
  placeholder-pods:
    description: Pods that may not preempt cannot take a placeholder's room, so a node is bought for them at once.
    flags: ["--headroom=pods=0,cpu=1"]
    aws: {groups: {general: {desired: 1}}}
    objects:
      - {kind: PriorityClass, metadata: {name: placeholder}, value: -1}
      - kind: Deployment
        metadata: {name: pause}
        spec:
          replicas: 1
          template:
            spec:
              priorityClassName: placeholder
              containers: [{resources: {requests: {cpu: 1500m}}}]
    timeline:
      - wait: 1m
      - scale: {web: 1}
      - until: {groups: {general: {desired: 2}}}
        within: 3s
      - wait: 5m
    expect: {pods: {web: {running: 1}, pause: {running: 1}}}
  drained-pods-keep-off:
    description: A drained pod goes to a node in use. On the empty one it would set off a purchase, and be drained again.
    flags: ["--headroom=pods=1,cpu=1800m"]
    aws: {groups: {general: {desired: 3}}}
    objects:
      - kind: Pod
        metadata: {name: database}
        spec:
          containers: [{resources: {requests: {cpu: 1000m}}}]
      - kind: Deployment
        metadata: {name: small}
        spec:
          template:
            spec:
              containers: [{resources: {requests: {cpu: 300m}}}]
    placement: {database: {general-1: 1}, small: {general-2: 1}}
    timeline: [{wait: 1h}]
    expect: {groups: {general: {nodes: 2, bought: 0}}, pods: {small: {evicted: 1, onlyOn: [general-1]}}}
  expendable-pods:
    description: A node that runs only expendable pods still counts as spare.
    flags: ["--headroom=nodes=1,group=general"]
    objects:
      - {kind: PriorityClass, metadata: {name: filler}, value: -20}
      - kind: Deployment
        metadata: {name: filler}
        spec:
          template:
            spec: {priorityClassName: filler}
    timeline: [{wait: 1h}]
    expect: {groups: {general: {nodes: 1, bought: 1}}, pods: {filler: {running: 1}}}
  both-kinds:
    description: Room for pods may lie on a spare node.
    flags: ["--headroom=nodes=1,group=general", "--headroom=pods=2,cpu=700m"]
    timeline: [{wait: 1h}]
    expect: {groups: {general: {nodes: 1, bought: 1}}}
  spare-that-must-stay:
    description: A node that has to stay anyway serves as the spare, so that the other can go.
    flags: ["--headroom=nodes=1,group=general"]
    aws: {groups: {general: {desired: 2}}}
    timeline:
      - patch: {Node/general-1: {metadata: {annotations: {cluster-autoscaler.kubernetes.io/scale-down-disabled: "true"}}}}
      - wait: 30m
    expect: {groups: {general: {nodes: 1}}, nodes: {general-1: {present: true}}}
