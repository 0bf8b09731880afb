version: 1
name: parallel-drains
description: >
  Two underused nodes may drain at once, but the spare room takes only one of their pods. One goes.

flags: [--max-drain-parallelism=5]

aws:
  groups:
    core: {min: 1}
    general: {desired: 2, launchTemplate: {instanceType: m5.large, node: {taints: ["retiring=true:NoSchedule"]}}}

objects:
  - kind: Pod
    metadata: {name: database}
    spec:
      containers: [{resources: {requests: {cpu: 1000m}}}]
  - kind: Deployment
    metadata: {name: web}
    spec:
      replicas: 2
      template:
        metadata: {annotations: {sim.plimsoll.dev/shutdown-time: 25s}}
        spec:
          containers: [{resources: {requests: {cpu: 600m}}}]

placement:
  database: {core-1: 1}
  web: {general-1: 1, general-2: 1}

timeline:
  - hold: {total: {scaleUps: 0}}
    for: 40m

expect:
  groups:
    general: {desired: 1}
  pods:
    web: {running: 2, evicted: 1}

variants:
  room-for-both:
    description: With room for both, both drain at the same time.
    aws: {groups: {core: {launchTemplate: {instanceType: m5.xlarge}}}}
    timeline:
      - until: {pods: {web: {evicted: 1..}}}
        within: 11m
      - wait: 2s
    expect: {pods: {web: {evicted: 2}}}
  one-at-a-time:
    description: By default the second waits for the first.
    flags: [--max-drain-parallelism=1]
    aws: {groups: {core: {launchTemplate: {instanceType: m5.xlarge}}}}
    timeline:
      - until: {pods: {web: {evicted: 1}}}
        within: 11m
      - hold: {pods: {web: {evicted: 1}}}
        for: 24s
      - wait: 1m
    expect: {groups: {general: {desired: 0}}}
