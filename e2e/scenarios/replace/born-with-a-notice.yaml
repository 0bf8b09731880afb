version: 1
name: born-with-a-notice
description: >
  Each new node of a Spot group gets a rebalance recommendation as it joins, and is removed at once.
  That counts as a scale-up that did not help, so the other group is used.
flags: [--replace-interrupted-nodes, --expander=priority]
aws: {groups: {spot: {desired: 0, max: 100}, on-demand: {desired: 0}}}
objects:
  - kind: ConfigMap
    metadata: {name: cluster-autoscaler-priority-expander, namespace: kube-system}
    data: {priorities: "{20: [spot], 10: [on-demand]}"}
  - kind: Deployment
    metadata: {name: web}
    spec: {replicas: 0, template: {spec: {containers: [{resources: {requests: {cpu: 1500m}}}]}}}
timeline:
  - fault: {badBoots: {group: spot, defect: {taint: "aws-node-termination-handler/rebalance-recommendation=x:NoSchedule"}}}
  - scale: {web: 4}
  - until: {pods: {web: {running: 4}}}
    within: 5m
expect: {groups: {spot: {bought: 4}}}
variants:
  only-the-first:
    description: The group has no other to fall back on, and its next node is sound.
    aws: {groups: {spot: {desired: 1}, on-demand: null}}
    timeline:
      - fault: {badBoots: {count: 1, defect: {taint: "aws-node-termination-handler/rebalance-recommendation=x:NoSchedule"}}}
      - scale: {web: 2}
      - until: {pods: {web: {running: 2}}}
        within: 3m
    expect: {groups: {spot: {bought: 2}}}
