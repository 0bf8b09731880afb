version: 1
name: dry-run
description: >
  A dry run has pods that need a node and a node that nothing needs. It says what it would do, and
  changes nothing.

flags: [--dry-run]

aws:
  groups:
    small: {desired: 1}
    large: {launchTemplate: {instanceType: m5.2xlarge}}

objects:
  - kind: Deployment
    metadata: {name: web}
    spec:
      replicas: 2
      template:
        spec:
          containers: [{resources: {requests: {cpu: "4"}}}]

timeline:
  - hold: {nodes: {small-1: {present: true, tainted: false}}}
    for: 30m

expect:
  total: {scaleUps: 0, removed: 0}
