version: 1
name: zone-short-for-hours
description: The zone that a pod needs has no capacity for two hours. It runs within the longest backoff after that.
aws: {groups: {g: {desired: 3, max: 20, zones: [eu-central-1a, eu-central-1b, eu-central-1c]}}}
objects:
  - {kind: Deployment, metadata: {name: web}, spec: {replicas: 3, template: {spec: {containers: [{resources: {requests: {cpu: 1500m}}}]}}}}
  - {kind: Deployment, metadata: {name: db}, spec: {replicas: 0, template: {spec: {nodeSelector: {topology.kubernetes.io/zone: eu-central-1a}, containers: [{resources: {requests: {cpu: 1500m}}}]}}}}
timeline:
  - cloud: {noCapacity: {zone: eu-central-1a, for: 2h}}
  - scale: {db: 1}
  - wait: 2h35m
expect: {pods: {db: {running: 1}}}
