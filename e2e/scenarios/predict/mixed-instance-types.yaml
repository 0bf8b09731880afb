version: 1
name: mixed-instance-types
description: >
  A pod requires a type that its group lists, but not first, and AWS keeps launching the first. The
  attempts are bounded, and the reason says that only some types fit.

aws:
  groups:
    system: {min: 1, max: 1, launchTemplate: {instanceType: t3.medium}}
    mixed:
      mixedInstancesPolicy:
        overrides: [{instanceType: m5.large}, {instanceType: r5.large}]

objects:
  - kind: Deployment
    metadata: {name: cache}
    spec:
      replicas: 0
      template:
        spec:
          affinity:
            nodeAffinity:
              requiredDuringSchedulingIgnoredDuringExecution:
                nodeSelectorTerms:
                  - matchExpressions: [{key: node.kubernetes.io/instance-type, operator: In, values: [r5.large]}]
          containers: [{resources: {requests: {cpu: "1"}}}]

timeline:
  - scale: {cache: 1}
  - until: {pods: {cache: {reason: only some instance types fit}}}
    within: 30m
  - wait: 2h

expect:
  groups: {mixed: {launched: 1..9, highestDesired: ..3}}

variants:
  the-right-type-comes:
    timeline:
      - cloud: {noCapacity: {instanceType: m5.large}}
      - scale: {cache: 1}
      - until: {pods: {cache: {running: 1}}}
        within: 5m
    expect:
      total: {bought: 1}

  all-types-fit:
    description: Only what the smaller type offers is relied on.
    objects: &five-gib
      - kind: Deployment
        metadata: {name: cache}
        spec:
          template:
            spec:
              affinity: null
              containers: [{resources: {requests: {memory: 5Gi}}}]
    timeline:
      - scale: {cache: 3}
      - until: {pods: {cache: {running: 3}}}
        within: 5m
    expect:
      total: {scaleUps: 1, bought: 3}

  larger-type-listed-first:
    description: The first type would hold two of the pods, but AWS launches the second, which holds one.
    aws:
      groups:
        mixed:
          mixedInstancesPolicy:
            overrides: [{instanceType: r5.large}, {instanceType: m5.large}]
    objects: *five-gib
    timeline:
      - cloud: {noCapacity: {instanceType: r5.large}}
      - scale: {cache: 4}
      - until: {pods: {cache: {running: 4}}}
        within: 5m
    expect:
      total: {scaleUps: 1, bought: 4}
