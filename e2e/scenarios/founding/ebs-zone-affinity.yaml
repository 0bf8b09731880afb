version: 1
name: ebs-zone-affinity
description: >
  A job for a pool at zero reuses an EBS volume. The volume requires a zone label that the CSI driver
  adds only after a node boots, and no group has a tag for it. The group in the volume's zone must
  grow, and no other, and go back to zero after the job.
rigs: [virtual, local, kind]
emulator: true

flags:
  - --scan-interval=2s
  - --scale-down-unneeded-time=10s
  - --scale-down-delay-after-add=10s

aws:
  timing: {reaction: 1s, pending: 1s, boot: 5s, terminating: 2s}
  launchTemplates:
    batch:
      instanceType: r5d.large
      node:
        labels: {pool: batch}
        taints: ["dedicated=batch:NoSchedule"]
        csi: [{driver: ebs.csi.aws.com, after: 5s}]
  groups:
    system: {min: 1, max: 3}
    batch-a:
      zones: [eu-central-1a]
      launchTemplate: batch
      tags: &tags
        k8s.io/cluster-autoscaler/node-template/label/pool: batch
        k8s.io/cluster-autoscaler/node-template/taint/dedicated: batch:NoSchedule
    batch-b: {zones: [eu-central-1b], launchTemplate: batch, tags: *tags}
    batch-c: {zones: [eu-central-1c], launchTemplate: batch, tags: *tags}

objects:
  - kind: PersistentVolume
    metadata: {name: report-data}
    spec:
      capacity: {storage: 10Gi}
      accessModes: [ReadWriteOnce]
      storageClassName: gp3
      claimRef: {namespace: default, name: report-data}
      csi: {driver: ebs.csi.aws.com, volumeHandle: vol-0123456789abcdef0}
      nodeAffinity:
        required:
          nodeSelectorTerms:
            - matchExpressions:
                - {key: topology.ebs.csi.aws.com/zone, operator: In, values: [eu-central-1b]}
  - kind: PersistentVolumeClaim
    metadata: {name: report-data}
    spec:
      accessModes: [ReadWriteOnce]
      storageClassName: gp3
      volumeName: report-data
      resources: {requests: {storage: 10Gi}}
  - kind: Job
    metadata: {name: report}
    spec:
      parallelism: 0
      completions: 1
      template:
        metadata:
          annotations: {sim.plimsoll.dev/run-time: 5s}
        spec:
          affinity:
            nodeAffinity:
              requiredDuringSchedulingIgnoredDuringExecution:
                nodeSelectorTerms:
                  - matchExpressions: [{key: pool, operator: In, values: [batch]}]
          tolerations: [{key: dedicated, value: batch, effect: NoSchedule}]
          containers: [{resources: {requests: {cpu: "1", memory: 4Gi}}}]
          volumes: [{name: data, persistentVolumeClaim: {claimName: report-data}}]

timeline:
  - scale: {report: 1}
  - until: {pods: {report: {succeeded: 1}}}
    within: 2m
  - until: {total: {desired: 1}}
    within: 2m

expect:
  groups:
    batch-b: {highestDesired: 1, desired: 0, removed: 1}
  total: {scaleUps: 1, endedByCloud: 0}

variants:
  three-zone-group:
    description: One group spans three zones, and the volume is not in the first. AWS picks the zones.
    rigs: [virtual, local, kind]
    aws:
      groups: &three-zones
        batch-a: {zones: [eu-central-1a, eu-central-1b, eu-central-1c]}
        batch-b: null
        batch-c: null
    expect:
      groups:
        batch-a: {highestDesired: ..3, desired: 0}
        system: {scaleUps: 0}

  three-zone-group-with-launch-instances:
    description: Where LaunchInstances is permitted, one instance is enough.
    aws: {deniedActions: [], groups: *three-zones}
    expect:
      total: {launched: 1, calls: {LaunchInstances: 1}}

  move-to-a-larger-pool:
    description: >
      A running pod with a provisioned volume has its node selector changed to a pool at zero. The
      volume requires both the driver's zone label and the standard one.
    aws:
      launchTemplates:
        batch:
          instanceType: r5d.large
          node: &database-node
            csi:
              - topologyKeys: [topology.ebs.csi.aws.com/zone, topology.kubernetes.io/zone]
                after: 5s
        large: {instanceType: r5d.2xlarge, node: *database-node}
      groups:
        batch-a: null
        batch-c: null
        batch-b: {desired: 1, tags: null}
        large-a: {zones: [eu-central-1a], launchTemplate: large}
        large-b: {zones: [eu-central-1b], launchTemplate: large}
    without: [Job/report, PersistentVolumeClaim/report-data, PersistentVolume/report-data]
    objects:
      - kind: StorageClass
        metadata: {name: gp3}
        provisioner: ebs.csi.aws.com
        volumeBindingMode: WaitForFirstConsumer
      - kind: StatefulSet
        metadata: {name: database}
        spec:
          template:
            spec:
              nodeSelector: {node.kubernetes.io/instance-type: r5d.large}
              containers: [{resources: {requests: {cpu: "1", memory: 8Gi}}}]
          volumeClaimTemplates:
            - metadata: {name: data}
              spec: {storageClassName: gp3, accessModes: [ReadWriteOnce], resources: {requests: {storage: 10Gi}}}
    timeline:
      - until: {pods: {database: {running: 1, onlyOn: [batch-b]}}}
        within: 30s
      - patch:
          StatefulSet/database:
            spec: {template: {spec: {nodeSelector: {node.kubernetes.io/instance-type: r5d.2xlarge}}}}
      - until: {pods: {database: {running: 1, onlyOn: [large-b]}}}
        within: 2m
      - until: {groups: {batch-b: {desired: 0}}}
        within: 2m
    expect:
      total: {scaleUps: 1, bought: 1}

  another-drivers-key:
    description: >
      The volume names the zone under another driver's key. That the key mirrors the zone is seen on
      a node that exists, in another zone and another group.
    rigs: [virtual, local]
    aws:
      launchTemplates:
        batch:
          instanceType: r5d.large
          node:
            labels: {pool: batch}
            taints: ["dedicated=batch:NoSchedule"]
            csi: &other-driver
              - {driver: disk.csi.azure.com, topologyKeys: [topology.disk.csi.azure.com/zone], after: 5s}
      groups:
        system: {launchTemplate: {node: {csi: *other-driver}}}
    objects:
      - kind: PersistentVolume
        metadata: {name: report-data}
        spec:
          csi: {driver: disk.csi.azure.com}
          nodeAffinity:
            required:
              nodeSelectorTerms:
                - matchExpressions:
                    - {key: topology.disk.csi.azure.com/zone, operator: In, values: [eu-central-1b]}

  no-group-in-the-zone:
    description: No group covers the volume's zone. Nothing is bought, and the reason names the zone.
    rigs: [virtual, local, kind]
    emulator: true
    aws:
      groups: {batch-b: null}
    timeline:
      - scale: {report: 1}
      - until: {pods: {report: {reason: eu-central-1b}}}
        within: 1m
      - wait: 15s
    expect:
      pods: {report: {pending: 1}}
      total: {scaleUps: 0}
