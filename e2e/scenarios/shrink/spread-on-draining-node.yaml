version: 1
name: spread-on-draining-node
description: >
  The scheduler counts a draining node as an empty spread domain, so the evicted pod could go nowhere
  and a node would be bought for it. The node stays.

aws:
  groups:
    general: {desired: 3}

objects:
  - kind: Deployment
    metadata: {name: base}
    spec:
      replicas: 2
      template:
        spec:
          containers: [{resources: {requests: {cpu: 1000m}}}]
  - kind: Deployment
    metadata: {name: web}
    spec:
      replicas: 3
      template:
        spec:
          topologySpreadConstraints:
            - {maxSkew: 1, topologyKey: kubernetes.io/hostname, whenUnsatisfiable: DoNotSchedule, labelSelector: {matchLabels: {app: web}}}
          containers: [{resources: {requests: {cpu: 200m}}}]

placement:
  base: {general-1: 1, general-2: 1}
  web: {general-1: 1, general-2: 1, general-3: 1}

timeline:
  - wait: 1h

expect:
  total: {evicted: 0, scaleUps: 0}
  nodes:
    general-3: {present: true, reason: topology spread}

variants:
  taints-honored:
    description: A constraint that honours taints leaves the draining node out, so it goes.
    objects: &honoring
      - kind: Deployment
        metadata: {name: web}
        spec:
          template:
            spec:
              topologySpreadConstraints:
                - {maxSkew: 1, topologyKey: kubernetes.io/hostname, whenUnsatisfiable: DoNotSchedule, nodeTaintsPolicy: Honor, labelSelector: {matchLabels: {app: web}}}
    expect:
      total: {evicted: 1, scaleUps: 0, pending: 0}
      nodes:
        general-3: {present: false}

  taints-honored-in-real-time:
    description: The same on short timers, so that kube-scheduler can place the evicted pod.
    rigs: [virtual, local]
    flags: [--scan-interval=2s, --scale-down-unneeded-time=6s]
    objects: *honoring
    timeline:
      - until: {nodes: {general-3: {present: false}}, pods: {web: {running: 3}}}
        within: 2m
    expect:
      total: {evicted: 1, scaleUps: 0, pending: 0}
