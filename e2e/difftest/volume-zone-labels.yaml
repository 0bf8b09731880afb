version: 1
about: >-
  An in-tree EBS volume's zone is read as the CSI driver's topology key. The zone label of a generic
  ephemeral volume is not read at all.
objects:
  - apiVersion: v1
    kind: Node
    metadata: {name: with-driver, labels: {topology.kubernetes.io/zone: a, topology.ebs.csi.aws.com/zone: a}}
    status: &room {allocatable: {pods: "9"}}
  - {apiVersion: v1, kind: Node, metadata: {name: without-driver, labels: {topology.kubernetes.io/zone: a}}, status: *room}
  - apiVersion: storage.k8s.io/v1
    kind: CSINode
    metadata: {name: with-driver, annotations: &migrated {storage.alpha.kubernetes.io/migrated-plugins: kubernetes.io/aws-ebs}}
    spec: {drivers: []}
  - {apiVersion: storage.k8s.io/v1, kind: CSINode, metadata: {name: without-driver, annotations: *migrated}, spec: {drivers: []}}
  - apiVersion: v1
    kind: PersistentVolume
    metadata: {name: in-tree, labels: {failure-domain.beta.kubernetes.io/zone: a}}
    spec: {capacity: {storage: 1Gi}, accessModes: [ReadWriteOnce], awsElasticBlockStore: {volumeID: vol-0123}}
  - apiVersion: v1
    kind: PersistentVolumeClaim
    metadata: {name: in-tree, annotations: &bound {pv.kubernetes.io/bind-completed: "yes"}}
    spec: {volumeName: in-tree, accessModes: [ReadWriteOnce], resources: &size {requests: {storage: 1Gi}}}
  - apiVersion: v1
    kind: PersistentVolume
    metadata: {name: elsewhere, labels: {topology.kubernetes.io/zone: b}}
    spec: {capacity: {storage: 1Gi}, accessModes: [ReadWriteOnce], csi: {driver: example.com, volumeHandle: one}}
  - apiVersion: v1
    kind: PersistentVolumeClaim
    metadata:
      name: ephemeral-scratch
      annotations: *bound
      ownerReferences: [{apiVersion: v1, kind: Pod, name: ephemeral, controller: true}]
    spec: {volumeName: elsewhere, accessModes: [ReadWriteOnce], resources: *size}
probes:
  - fits: [with-driver]
    pod:
      apiVersion: v1
      kind: Pod
      metadata: {name: in-tree}
      spec:
        containers: &containers [{name: main, image: pause}]
        volumes: [{name: data, persistentVolumeClaim: {claimName: in-tree}}]
  - fits: [with-driver, without-driver]
    pod:
      apiVersion: v1
      kind: Pod
      metadata: {name: ephemeral}
      spec:
        containers: *containers
        volumes:
          - name: scratch
            ephemeral: {volumeClaimTemplate: {spec: {accessModes: [ReadWriteOnce], resources: *size}}}
