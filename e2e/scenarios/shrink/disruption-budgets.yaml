version: 1
name: disruption-budgets
description: >
  A node whose pod has no disruption left stays, while its neighbour is drained.
rigs: [virtual, local, kind]

flags: [--scan-interval=2s, --scale-down-unneeded-time=10s]

aws:
  timing: {reaction: 1s, pending: 1s, boot: 5s, terminating: 2s}
  groups:
    general: {desired: 3}

objects:
  - kind: Pod
    metadata: {name: database}
    spec:
      containers: [{resources: {requests: {cpu: 1000m}}}]
  - kind: Deployment
    metadata: {name: ledger}
    spec:
      replicas: 1
      template:
        spec:
          containers: [{resources: {requests: {cpu: 200m}}}]
  - kind: Deployment
    metadata: {name: web}
    spec:
      replicas: 1
      template:
        spec:
          containers: [{resources: {requests: {cpu: 200m}}}]
  - kind: PodDisruptionBudget
    metadata: {name: ledger}
    spec: {minAvailable: 1, selector: {matchLabels: {app: ledger}}}

placement:
  database: {general-1: 1}
  ledger: {general-2: 1}
  web: {general-3: 1}

timeline:
  - until: {nodes: {general-3: {present: false}}}
    within: 1m
  - wait: 20s

expect:
  nodes:
    general-2: {present: true, tainted: false}
  pods:
    ledger: {running: 1, evicted: 0}
    web: {running: 1, evicted: 1}
  events: [no disruption left in budget default/ledger]

variants:
  shared-by-two-nodes:
    description: Two drains may run at once but one disruption is allowed, so they take turns.
    flags: [--max-drain-parallelism=2, --scale-down-unneeded-time=10m]
    without: [Deployment/web, Deployment/ledger]
    objects:
      - kind: Deployment
        metadata: {name: ledger}
        spec:
          replicas: 2
          template:
            metadata: {annotations: {sim.plimsoll.dev/ready-after: 1m}}
            spec:
              containers: [{resources: {requests: {cpu: 200m}}}]
    placement:
      database: {general-1: 1}
      ledger: {general-2: 1, general-3: 1}
    timeline:
      - until: {pods: {ledger: {evicted: 1}}}
        within: 12m
      - hold: {pods: {ledger: {evicted: 1}}, nodes: {general-2: {tainted: false}}}
        for: 55s
      - wait: 1m
    expect: {groups: {general: {desired: 1}}, pods: {ledger: {running: 2, evicted: 2}}}
  one-pod-after-another:
    description: Three pods on one node share one disruption, and each waits for the last to be replaced.
    without: [Deployment/web, Deployment/ledger]
    objects:
      - kind: Deployment
        metadata: {name: ledger}
        spec:
          replicas: 3
          template:
            metadata: {annotations: {sim.plimsoll.dev/ready-after: 90s}}
            spec:
              containers: [{resources: {requests: {cpu: 200m}}}]
      - {kind: PodDisruptionBudget, metadata: {name: ledger}, spec: {minAvailable: 2}}
    placement:
      database: {general-1: 1}
      ledger: {general-2: 3}
    timeline: [{wait: 7m}]
    expect: {groups: {general: {desired: 1}}, pods: {ledger: {running: 3, evicted: 3}}}
  runs-out-mid-drain:
    description: The first replacement takes too long to become ready, so the drain is undone.
    without: [Deployment/web, Deployment/ledger]
    objects:
      - kind: Deployment
        metadata: {name: ledger}
        spec:
          replicas: 2
          template:
            metadata: {annotations: {sim.plimsoll.dev/ready-after: 20m}}
            spec:
              containers: [{resources: {requests: {cpu: 200m}}}]
    placement:
      database: {general-1: 1}
      ledger: {general-2: 2}
    timeline:
      - until: {pods: {ledger: {evicted: 1}}}
        within: 25m
      - wait: 3m
    expect:
      nodes:
        general-2: {present: true, tainted: false, cordoned: false, reason: could not be evicted}
      events: [ScaleDownFailed]
  largest-first:
    description: Small pods wait while a budget holds up a larger one, or they could take its room.
    without: [Deployment/ledger]
    objects:
      - kind: Deployment
        metadata: {name: ledger}
        spec:
          replicas: 2
          template:
            metadata: {annotations: {sim.plimsoll.dev/ready-after: 1m}}
            spec:
              containers: [{resources: {requests: {cpu: 300m}}}]
    placement:
      database: {general-1: 1}
      ledger: {general-2: 2}
      web: {general-2: 1}
    timeline:
      - until: {pods: {ledger: {evicted: 1}}}
        within: 3m
      - hold: {pods: {web: {evicted: 0}}}
        for: 55s
      - wait: 1m
    expect: {groups: {general: {desired: 1}}, pods: {ledger: {evicted: 2}, web: {evicted: 1}}}
  keeps-coming-back:
    description: A pod that tolerates every taint returns to the node that it left. The attempts grow rare.
    flags: [--max-bulk-soft-taint-count=0]
    without: [Deployment/ledger, PodDisruptionBudget/ledger]
    objects:
      - kind: Deployment
        metadata: {name: web}
        spec: {template: {spec: {tolerations: [{operator: Exists}]}}}
    aws: {groups: {general: {desired: 2}}}
    placement:
      database: {general-1: 1}
      web: {general-2: 1}
    timeline: [{wait: 2h}]
    expect: {pods: {web: {running: 1, evicted: 5, lost: 0}}, nodes: {general-2: {present: true, tainted: false}}}
