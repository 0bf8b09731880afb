version: 1
name: three-zone-roll
description: A full group in three zones rolls to a new image. No pod waits for a node, and AWS terminates none.
flags: [--replace-outdated-nodes]
aws:
  groups:
    apps:
      desired: 12
      max: 30
      zones: [eu-central-1a, eu-central-1b, eu-central-1c]
      launchTemplate: {instanceType: m5.xlarge}
objects:
  - kind: Deployment
    metadata: {name: web}
    spec: {replicas: 36, template: {spec: {containers: [{resources: {requests: {cpu: 1200m}}}]}}}
  - {kind: PodDisruptionBudget, metadata: {name: web}, spec: {maxUnavailable: 3, selector: {matchLabels: {app: web}}}}
timeline:
  - wait: 1m
  - cloud: {newTemplateVersion: {group: apps, template: {instanceType: m5.xlarge, userData: "#!/bin/bash\necho patched"}}}
  - wait: 2h
expect:
  nodes: {apps-1: {present: false}, apps-11: {present: false}, apps-12: {present: false}}
  groups: {apps: {desired: 12, launched: 12..15, highestDesired: ..16, endedByCloud: 0}}
  pods: {web: {running: 36, lost: 0, evicted: ..48}}
variants:
  one-below-the-maximum:
    description: One more node cannot reach every zone.
    aws: {groups: {apps: {max: 13}}}
    expect:
      nodes: {apps-1: {present: false}, apps-2: {present: false}, apps-3: {present: false}, apps-10: {present: false}, apps-11: {present: false}, apps-12: {present: false}}
      groups: {apps: {desired: 12..13, launched: 12..15, endedByCloud: 0}}
      pods: {web: {running: 36, lost: 0, evicted: ..48}}
