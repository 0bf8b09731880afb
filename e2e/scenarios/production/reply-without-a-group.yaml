version: 1
name: reply-without-a-group
description: >
  While its nodes boot, AWS's replies leave a group out. They are not bought again elsewhere.
flags: [--expander=priority]
aws:
  timing: {boot: 3m}
  groups: {cheap: {}, expensive: {}}
objects:
  - kind: ConfigMap
    metadata: {name: cluster-autoscaler-priority-expander, namespace: kube-system}
    data: {priorities: "{20: [cheap], 10: [expensive]}"}
  - kind: Deployment
    metadata: {name: web}
    spec:
      replicas: 0
      template:
        spec:
          containers: [{resources: {requests: {cpu: 1500m}}}]
timeline:
  - scale: {web: 3}
  - wait: 30s
  - fault: {omitGroup: {group: cheap, for: 2m}}
  - until: {pods: {web: {running: 3}}}
    within: 3m
expect:
  groups: {cheap: {bought: 3}, expensive: {bought: 0}}
variants:
  to-the-next-leader:
    timeline:
      - scale: {web: 3}
      - wait: 30s
      - plimsoll: stop
      - fault: {omitGroup: {group: cheap, count: 3}}
      - plimsoll: start
      - until: {pods: {web: {running: 3}}}
        within: 3m
  named:
    flags: ["--nodes=0:10:cheap", "--nodes=0:10:expensive"]
  backoff-outlasts-it:
    description: The group is gone for long enough to be taken for deleted, and comes back still backed off.
    flags: [--initial-node-group-backoff-duration=30m]
    timeline:
      - cloud: {noCapacity: {group: cheap}}
      - scale: {web: 1}
      - until: {pods: {web: {running: 1}}}
        within: 4m
      - fault: {omitGroup: {group: cheap, for: 8m}}
      - wait: 10m
      - scale: {web: 2}
      - wait: 1m
    expect:
      groups: {cheap: {scaleUps: 1}, expensive: {bought: 2}}
  deleted:
    description: Pods do not wait for a group that stays away.
    timeline:
      - wait: 10s
      - fault: {omitGroup: {group: cheap}}
      - scale: {web: 3}
      - until: {groups: {expensive: {bought: 3}}}
        within: 45s
    expect:
      groups: {cheap: {bought: 0}}
