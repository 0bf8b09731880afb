version: 1
name: zone-near-maximum
description: A pod needs one zone of three, and there is room for two more nodes. They are tried, one at a time.
aws: {groups: {g: {desired: 3, max: 5, zones: [eu-central-1a, eu-central-1b, eu-central-1c]}}}
objects:
  - {kind: Deployment, metadata: {name: web}, spec: {replicas: 3, template: {spec: {containers: [{resources: {requests: {cpu: 1500m}}}]}}}}
  - {kind: Deployment, metadata: {name: db}, spec: {replicas: 0, template: {spec: {nodeSelector: {topology.kubernetes.io/zone: eu-central-1b}, containers: [{resources: {requests: {cpu: 1500m}}}]}}}}
timeline: [scale: {db: 1}, wait: 3m]
expect: {pods: {db: {running: 1}}}
variants:
  cluster-limit:
    flags: [--max-nodes-total=5]
    aws: {groups: {g: {max: 10}}}
  never-reached:
    description: AWS breaks every tie the wrong way, so three are tried after each doubling wait.
    objects:
      - {kind: Deployment, metadata: {name: db}, spec: {template: {spec: {nodeSelector: {topology.kubernetes.io/zone: eu-central-1c}}}}}
    timeline: [scale: {db: 1}, wait: 6h]
    expect: {pods: {db: {running: 0}}, groups: {g: {bought: 2..21}}}
