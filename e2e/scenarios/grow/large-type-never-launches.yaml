version: 1
name: large-type-never-launches
description: >
  Three workloads fit only the larger of a group's instance types, and AWS always launches the smaller.
  What one workload's nodes showed holds for the others.

aws:
  groups:
    mixed:
      desired: 0
      max: 30
      mixedInstancesPolicy: {overrides: [{instanceType: m5.large}, {instanceType: m5.xlarge}]}

objects:
  - kind: Deployment
    metadata: {name: a}
    spec: {replicas: 3, template: {spec: {containers: [{resources: {requests: {cpu: 3}}}]}}}
  - kind: Deployment
    metadata: {name: b}
    spec: {replicas: 3, template: {spec: {containers: [{resources: {requests: {cpu: 2900m}}}]}}}
  - kind: Deployment
    metadata: {name: c}
    spec: {replicas: 3, template: {spec: {containers: [{resources: {requests: {cpu: 2800m}}}]}}}

timeline:
  - wait: 1h

expect: {total: {bought: 3..6}}
