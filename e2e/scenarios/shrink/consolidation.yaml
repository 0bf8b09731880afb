version: 1
name: consolidation
description: >
  One pod is left on a large node. A small node is bought, the pod moves once that is usable, and
  nothing happens after.

flags: [--consolidate]

aws:
  groups:
    large: {desired: 1, launchTemplate: {instanceType: m5.4xlarge}}
    medium: {launchTemplate: {instanceType: m5.xlarge}}
    small: {launchTemplate: {instanceType: m5.large}}

objects:
  - kind: Deployment
    metadata: {name: web}
    spec:
      replicas: 1
      template:
        spec:
          containers: [{resources: {requests: {cpu: 1200m}}}]

timeline:
  - until: {groups: {small: {desired: 1}}}
    within: 20m
  - hold: {pods: {web: {evicted: 0}}, nodes: {large-1: {tainted: false}}}
    for: 30s
  - wait: 3h

expect:
  total: {bought: 1, removed: 1, evicted: 1, pending: 0}
  pods:
    web: {running: 1, onlyOn: [small]}

variants:
  off-by-default:
    description: Without the flag the large node stays.
    flags: [--consolidate=false]
    timeline: [{wait: 3h}]
    expect: {total: {bought: 0, evicted: 0}}
  saving-too-small:
    description: So it does when the saving is below the minimum.
    flags: [--consolidation-min-saving=0.9]
    timeline: [{wait: 3h}]
    expect: {total: {bought: 0, evicted: 0}}
  restart-while-booting:
    description: The next leader uses the node that was bought, and buys no other.
    timeline:
      - until: {groups: {small: {desired: 1}}}
        within: 20m
      - plimsoll: restart
      - wait: 3h
  several-into-one:
    description: Three small nodes that are each just over half full give way to one of twice the size.
    aws: {groups: {large: {desired: 0}, small: {desired: 3}}}
    objects:
      - kind: Deployment
        metadata: {name: web}
        spec:
          replicas: 3
          template:
            spec:
              containers: [{resources: {requests: {cpu: 1200m}}}]
    timeline: [{wait: 3h}]
    expect: {total: {bought: 1, removed: 3, evicted: 3}, pods: {web: {running: 3, onlyOn: [medium]}}}
  room-elsewhere:
    description: A node above the threshold goes with no purchase when its pods fit the others.
    aws: {groups: {large: {desired: 0}, medium: {min: 1}, small: {desired: 1}}}
    placement: {web: {small-1: 1}}
    timeline: [{wait: 3h}]
    expect: {total: {bought: 0, removed: 1, evicted: 1}, pods: {web: {onlyOn: [medium]}}}
  ranked-lower:
    description: Work never moves to a group that the priority expander ranks lower.
    flags: [--expander=priority]
    objects:
      - kind: ConfigMap
        metadata: {name: cluster-autoscaler-priority-expander, namespace: kube-system}
        data: {priorities: "{20: [large, medium], 10: [small]}"}
    timeline: [{wait: 3h}]
    expect: {total: {bought: 1}, pods: {web: {onlyOn: [medium]}}}
  replacement-never-joins:
    description: Nothing is drained while the cheaper nodes fail to join.
    first: [{cloud: {neverRegister: {}}}]
    timeline: [{wait: 3h}]
    expect: {total: {evicted: 0, desired: ..3}, nodes: {large-1: {present: true}}}
  replacement-differs:
    description: The new nodes turn out to have a taint that nothing foretold. Each is given back, and not bought again.
    unpredictable: [small]
    aws:
      groups:
        medium: null
        small: {launchTemplate: {instanceType: m5.large, node: {taints: ["dedicated=ci:NoSchedule"]}}}
    timeline: [{wait: 12h}]
    expect: {total: {bought: 1, evicted: 0}, groups: {small: {desired: 0}}}
