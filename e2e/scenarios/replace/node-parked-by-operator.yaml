version: 1
name: node-parked-by-operator
description: A young node that an operator has cordoned and kept does not stop the others from being replaced.
flags: [--max-node-age=6h]
aws:
  groups:
    a: {min: 1, desired: 3, max: 12}
objects:
  - kind: Deployment
    metadata: {name: web}
    spec: {replicas: 3, template: {spec: {containers: [{resources: {requests: {cpu: 1500m}}}]}}}
timeline:
  - wait: 3h
  - scale: {web: 4}
  - wait: 20m
  - patch: {Node/a-7: {metadata: {annotations: {cluster-autoscaler.kubernetes.io/scale-down-disabled: "true"}}, spec: {unschedulable: true}}}
  - scale: {web: 3}
  - wait: 5h
expect: {nodes: {a-4: {present: false}, a-5: {present: false}, a-6: {present: false}}}
