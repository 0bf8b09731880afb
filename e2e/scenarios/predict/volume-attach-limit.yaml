version: 1
name: volume-attach-limit
description: >
  The only node has all the 24 volumes that its CSI driver allows, and room to spare otherwise.
  Thirty more pods with a volume each need two more nodes, bought once.

aws:
  groups:
    general:
      desired: 1
      launchTemplate:
        instanceType: m5.2xlarge
        node:
          csi: [{attachLimit: 24}]

objects:
  - kind: StorageClass
    metadata: {name: gp3}
    provisioner: ebs.csi.aws.com
    volumeBindingMode: WaitForFirstConsumer
  - kind: StatefulSet
    metadata: {name: shard}
    spec:
      replicas: 24
      template:
        spec:
          containers: [{resources: {requests: {cpu: 50m}}}]
      podManagementPolicy: Parallel
      volumeClaimTemplates:
        - metadata: {name: data}
          spec: {storageClassName: gp3, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}

timeline:
  - wait: 2m
  - scale: {shard: 54}
  - until: {groups: {general: {nodes: 3}}, pods: {shard: {running: 54}}}
    within: 5m

expect:
  total: {scaleUps: 1, bought: 2}

variants:
  from-zero:
    description: >
      No node has ever shown the limit, so it comes from the instance type. The driver registers a
      minute late, and the nodes' other room must not be counted on meanwhile.
    aws:
      groups:
        general:
          desired: 0
          launchTemplate: {instanceType: m5.2xlarge, node: {csi: [{after: 1m}]}}
    objects:
      - {kind: StatefulSet, metadata: {name: shard}, spec: {replicas: 30}}
    timeline:
      - until: {groups: {general: {desired: 2}}}
        within: 15s
      - until: {pods: {shard: {running: 30}}}
        within: 5m
