version: 1
name: flapping-empty-node
description: An empty node loses the control plane for a minute, twice. Its timer starts afresh only the first time.
aws: {groups: {general: {min: 1, desired: 2}}}
objects:
  - {kind: Deployment, metadata: {name: web}, spec: {replicas: 1, template: {spec: {containers: [{resources: {requests: {cpu: 1500m}}}]}}}}
placement: {web: {general-1: 1}}
timeline:
  - fault: {hurtNodes: {node: general-2, defect: silent, for: 1m}}
  - wait: 9m
  - fault: {hurtNodes: {node: general-2, defect: silent, for: 1m}}
  - wait: 5m
expect: {groups: {general: {desired: 1}}}
