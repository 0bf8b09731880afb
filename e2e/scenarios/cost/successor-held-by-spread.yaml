version: 1
name: successor-held-by-spread
description: >
  A released pod still counts towards its zone, so its successor would have no place until it had gone.
  It is evicted as usual.
flags: [--surge-before-eviction, --scale-down-unneeded-time=1m, --max-drain-parallelism=3]
aws:
  groups:
    left: {desired: 1, min: 1, max: 1, zones: [eu-central-1a]}
    right: {desired: 3, max: 3, zones: [eu-central-1b]}
objects:
  - kind: Deployment
    metadata: {name: web}
    spec:
      replicas: 3
      template:
        spec:
          containers: [{resources: {requests: {cpu: 800m}}}]
          topologySpreadConstraints:
            - {maxSkew: 1, topologyKey: topology.kubernetes.io/zone, whenUnsatisfiable: DoNotSchedule, labelSelector: {matchLabels: {app: web}}}
  - kind: Deployment
    metadata: {name: base}
    spec: {replicas: 2, template: {spec: {containers: [{resources: {requests: {cpu: 1100m}}}]}}}
placement: {web: {left-1: 1, right-1: 1, right-2: 1}, base: {left-1: 1, right-3: 1}}
timeline:
  - until: {groups: {right: {nodes: 2}}}
    within: 3m
  - hold: {pods: {web: {pending: 0}}}
    for: 30m
