version: 1
name: groups-share-a-fault
description: Six groups share a faulty image. After two have failed these pods, the rest should be tried with a few nodes.
aws: {groups: {a: {max: 100}, b: {max: 100}, c: {max: 100}, d: {max: 100}, e: {max: 100}, f: {max: 100}}}
objects:
  - {kind: Deployment, metadata: {name: web}, spec: {replicas: 0, template: {spec: {containers: [{resources: {requests: {cpu: 1500m}}}]}}}}
timeline:
  - fault: {badBoots: {defect: {pressure: memory}}}
  - scale: {web: 20}
  - wait: 6m
expect: {total: {bought: ..52}}
variants:
  tainted:
    timeline:
      - fault: {badBoots: {defect: {taint: "x=y:NoSchedule"}}}
      - scale: {web: 20}
      - wait: 25m
  never-ready:
    timeline:
      - fault: {badBoots: {defect: notReady}}
      - scale: {web: 20}
      - wait: 55m
  never-join:
    timeline:
      - fault: {badBoots: {defect: silent}}
      - scale: {web: 20}
      - wait: 55m
