version: 1
name: one-zone-never-joins
description: Instances never join in one zone of three. The pods get their nodes in the other two.
aws:
  groups:
    g: {max: 28, desired: 3, zones: [eu-central-1a, eu-central-1b, eu-central-1c]}
objects:
  - kind: Deployment
    metadata: {name: web}
    spec: {replicas: 3, template: {spec: {containers: [{resources: {requests: {cpu: 1500m}}}]}}}
timeline:
  - wait: 20m
  - fault: {badBoots: {group: g, zone: eu-central-1a, defect: silent}}
  - scale: {web: 9}
  - wait: 2h
  - scale: {web: 15}
  - wait: 6h
expect: {pods: {web: {running: 15}}}
variants:
  two-zones-for-a-while:
    description: Instances that are on their way in the failing zones count against `--max-zone-misses`.
    timeline:
      - wait: 20m
      - fault: {badBoots: {group: g, zone: eu-central-1a, defect: silent, for: 5m}}
      - fault: {badBoots: {group: g, zone: eu-central-1b, defect: silent, for: 5m}}
      - scale: {web: 9}
      - wait: 40m
    expect: {pods: {web: {running: 9}}, groups: {g: {bought: ..15}}}
  by-chance:
    description: Five instances of six fail, one of them beside the sound one. No zone is blamed, and their replacements do.
    timeline:
      - wait: 20m
      - fault: {badBoots: {group: g, count: 5, defect: silent}}
      - scale: {web: 9}
      - wait: 40m
    expect: {pods: {web: {running: 9}}, groups: {g: {bought: 6}}}
