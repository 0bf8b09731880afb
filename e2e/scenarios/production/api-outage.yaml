version: 1
name: api-outage
description: >
  The API server is away for 30 seconds while Plimsoll starts. It waits, and then works as usual.

rigs: [virtual, local]

aws:
  timing: {reaction: 1s, pending: 1s, boot: 5s}
  groups:
    general: {desired: 1}

objects:
  - kind: Deployment
    metadata: {name: web}
    spec:
      replicas: 1
      template:
        spec:
          containers: [{resources: {requests: {cpu: 1500m}}}]

timeline:
  - plimsoll: stop
  - scale: {web: 3}
  - until: {pods: {web: {pending: 2}}}
    within: 30s
  - wait: 3s
  - apiServer: down
  - plimsoll: start
  - hold: {total: {scaleUps: 0}}
    for: 30s
  - apiServer: up
  - until: {pods: {web: {running: 3}}}
    within: 3m

expect:
  total: {scaleUps: 1, bought: 2}

variants:
  lease-lost:
    description: The lease is lost while nodes boot. Nothing changes without it, and nothing is bought twice.
    aws: {timing: {boot: 5m}}
    timeline:
      - scale: {web: 2}
      - until: {total: {bought: 1}}
        within: 10s
      - lease: down
      - scale: {web: 3}
      - hold: {total: {bought: 1}}
        for: 2m
      - lease: up
      - until: {pods: {web: {running: 3}}}
        within: 7m
    expect:
      total: {scaleUps: 2, bought: 2}
