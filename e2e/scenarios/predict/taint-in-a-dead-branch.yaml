version: 1
name: taint-in-a-dead-branch
description: >
  A shared script adds a taint only for GPU groups. What it sets under a condition is a guess, and is
  worth one node.
aws:
  groups:
    sys: {min: 1, max: 1, launchTemplate: {instanceType: t3.small}}
    g:
      launchTemplate:
        instanceType: m5.xlarge
        node: {labels: {pool: a}}
        userData: |
          #!/bin/bash
          GPU=false
          EXTRA="--node-labels=pool=a"
          if [ "$GPU" = "true" ]; then
            EXTRA="$EXTRA --register-with-taints=nvidia.com/gpu=true:NoSchedule"
          fi
          /etc/eks/bootstrap.sh demo --kubelet-extra-args "$EXTRA"
      tags: {k8s.io/cluster-autoscaler/node-template/label/pool: a}
objects:
  - kind: Deployment
    metadata: {name: w}
    spec:
      template:
        spec: {containers: [{resources: {requests: {cpu: '3'}}}], nodeSelector: {pool: a}}
      replicas: 0
timeline:
  - {scale: {w: 2}}
  - {until: {pods: {w: {running: 2}}}, within: 24h}
