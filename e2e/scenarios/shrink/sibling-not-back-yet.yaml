version: 1
name: sibling-not-back-yet
description: >
  A zone-spread StatefulSet has one pod that is slow to come back from a dead node. The scheduler does
  not count it, so a sibling that is evicted meanwhile could not return to its own zone.
flags: [--scale-down-unneeded-time=4m, --scale-down-unready-time=1m, --max-drain-parallelism=3]
aws:
  groups:
    a: {desired: 2, zones: [eu-central-1a], launchTemplate: {node: {csi: [{}]}}}
    b: {desired: 3, zones: [eu-central-1b], launchTemplate: {node: {csi: [{}]}}}
objects:
  - kind: StorageClass
    metadata: {name: gp3}
    provisioner: ebs.csi.aws.com
    volumeBindingMode: WaitForFirstConsumer
  - kind: StatefulSet
    metadata: {name: db}
    spec:
      replicas: 3
      podManagementPolicy: Parallel
      volumeClaimTemplates: [{metadata: {name: data}, spec: {storageClassName: gp3}}]
      template:
        spec:
          terminationGracePeriodSeconds: 600
          containers: [{resources: {requests: {cpu: 200m}}}]
          topologySpreadConstraints:
            - {topologyKey: topology.kubernetes.io/zone, maxSkew: 1, whenUnsatisfiable: DoNotSchedule, labelSelector: {matchLabels: {app: db}}}
  - kind: Deployment
    metadata: {name: busy}
    spec:
      replicas: 3
      template: {spec: {containers: [{resources: {requests: {cpu: 1200m}}}]}}
placement:
  db: {a-1: 1, b-1: 1, b-2: 1}
  busy: {a-2: 1, b-2: 1, b-3: 1}
timeline:
  - cloud: {kubeletStops: {instance: a-1}}
  - hold: {total: {pending: 0}}
    for: 10m
  - wait: 15m
expect:
  pods: {db: {running: 3}}
  nodes: {a-1: {present: false}, b-1: {present: false}}
  total: {scaleUps: 0}
