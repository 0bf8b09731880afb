version: 1
name: disk-of-unknown-size
description: >
  User data moves the kubelet's directory to a disk whose size cannot be told. A pod that needs a large
  one gets one node.
aws:
  groups:
    sys: {min: 1, max: 1, launchTemplate: {instanceType: t3.small}}
    g:
      launchTemplate:
        instanceType: m5d.2xlarge
        node: {allocatable: {ephemeral-storage: 250Gi}, capacity: {ephemeral-storage: 279Gi}}
        userData: |
          #!/bin/bash
          mkfs.xfs /dev/nvme1n1
          mount /dev/nvme1n1 /var/lib/kubelet
          /etc/eks/bootstrap.sh demo
objects:
  - kind: Deployment
    metadata: {name: w}
    spec:
      template: {spec: {containers: [{resources: {requests: {ephemeral-storage: 100Gi}}}]}}
      replicas: 0
timeline:
  - {scale: {w: 1}}
  - {until: {pods: {w: {running: 1}}}, within: 1h}
