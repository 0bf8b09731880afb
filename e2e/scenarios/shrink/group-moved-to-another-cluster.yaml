version: 1
name: group-moved-to-another-cluster
description: A fixed-size group is rolled onto a template that joins the next cluster, and keeps its tags.
aws: {groups: {ours: {min: 1, max: 5}, moved: {min: 12, max: 12}}}
timeline:
  - wait: 5m
  - cloud: {newTemplateVersion: {group: moved, template: {node: {neverRegisters: true}}}}
  - cloud: {instanceRefresh: {group: moved, warmup: 1m}}
  - wait: 6h
expect: {groups: {moved: {removed: ..3}}}
variants:
  another-version:
    description: Its new owner publishes another version, which gets as few tries.
    timeline:
      - wait: 5m
      - cloud: {newTemplateVersion: {group: moved, template: {node: {neverRegisters: true}}}}
      - cloud: {instanceRefresh: {group: moved, warmup: 1m}}
      - wait: 3h
      - cloud: {newTemplateVersion: {group: moved, template: {node: {neverRegisters: true, labels: {rev: "2"}}}}}
      - wait: 1h
    expect: {groups: {moved: {removed: ..6}}}
  a-pod-waits:
    description: The group may be this cluster's and needed, so one more is tried after each doubling wait.
    aws: {groups: {ours: {max: 1}, moved: {min: 11, desired: 12}}}
    objects:
      - {kind: Deployment, metadata: {name: web}, spec: {replicas: 0, template: {spec: {containers: [{resources: {requests: {cpu: 1500m}}}]}}}}
    timeline:
      - cloud: {newTemplateVersion: {group: moved, template: {node: {neverRegisters: true}}}}
      - cloud: {instanceRefresh: {group: moved, warmup: 1m}}
      - wait: 15m
      - cloud: {setDesired: {group: moved, to: 12}}
      - scale: {web: 2}
      - wait: 6h
    expect: {groups: {moved: {removed: 4..10}}}
