version: 1
name: never-joining-is-remembered
description: No instance of the preferred group ever joins. After the first failure it should get a few nodes at a time.
flags: [--expander=priority]
aws: {groups: {g: {max: 100, desired: 3}, o: {max: 100}}}
objects:
  - {kind: ConfigMap, metadata: {name: cluster-autoscaler-priority-expander, namespace: kube-system}, data: {priorities: "20: ['^g$']\n10: ['^o$']"}}
  - {kind: Deployment, metadata: {name: web}, spec: {replicas: 3, template: {spec: {containers: [{resources: {requests: {cpu: 1500m}}}]}}}}
timeline:
  - fault: {badBoots: {group: g, defect: silent}}
  - scale: {web: 13}
  - at: 45m
  - scale: {web: 23}
  - at: 90m
  - scale: {web: 33}
  - at: 135m
  - scale: {web: 43}
  - at: 3h
expect: {groups: {g: {bought: ..19}}}
variants:
  never-ready:
    timeline: [{fault: {badBoots: {group: g, defect: notReady}}}, {scale: {web: 13}}, {at: 45m}, {scale: {web: 23}}, {at: 90m}, {scale: {web: 33}}, {at: 135m}, {scale: {web: 43}}, {at: 3h}]
  shortage-in-between:
    description: A failed launch does not make Plimsoll forget that the group's nodes never become Ready.
    timeline:
      - fault: {badBoots: {group: g, defect: notReady}}
      - scale: {web: 4}
      - at: 30m
      - cloud: {noCapacity: {group: g, for: 3m}}
      - scale: {web: 5}
      - at: 35m
      - scale: {web: 25}
      - at: 40m
    expect: {groups: {g: {bought: ..4}}}
