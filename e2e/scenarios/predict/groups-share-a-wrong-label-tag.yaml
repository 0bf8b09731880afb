version: 1
name: groups-share-a-wrong-label-tag
description: Three groups declare a label that their nodes lack, and a fourth has it. Only the first gets the whole start-up time.
aws:
  groups:
    a: {zones: [eu-central-1a], tags: {k8s.io/cluster-autoscaler/node-template/label/pool: x}}
    b: {zones: [eu-central-1b], tags: {k8s.io/cluster-autoscaler/node-template/label/pool: x}}
    c: {zones: [eu-central-1c], tags: {k8s.io/cluster-autoscaler/node-template/label/pool: x}}
    h:
      tags: {k8s.io/cluster-autoscaler/node-template/label/pool: x}
      launchTemplate: {instanceType: m5.2xlarge, node: {labels: {pool: x}}}
objects:
  - {kind: Deployment, metadata: {name: web}, spec: {replicas: 1, template: {spec: {nodeSelector: {pool: x}, containers: [{resources: {requests: {cpu: 1500m}}}]}}}}
timeline: [wait: 27m]
expect: {pods: {web: {running: 1}}, total: {bought: 4}}
