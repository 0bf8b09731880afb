version: 1
name: wrong-provider-id-at-start
description: An old instance's Node has a wrong provider ID. No other Node will come of it, so a pod does not wait for one.
aws: {groups: {g: {desired: 2}}}
objects:
  - {kind: Deployment, metadata: {name: web}, spec: {replicas: 2, template: {spec: {containers: [{resources: {requests: {cpu: 1500m}}}]}}}}
timeline:
  - plimsoll: stop
  - fault: {hurtNodes: {node: g-1, defect: {providerId: wrong}}}
  - plimsoll: start
  - scale: {web: 3}
  - wait: 3m
expect: {pods: {web: {running: 3}}, total: {removed: 0}}
variants:
  a-new-instance-boots:
    description: Someone has just launched another, which is waited for.
    timeline:
      - plimsoll: stop
      - fault: {hurtNodes: {node: g-1, defect: {providerId: wrong}}}
      - cloud: {setDesired: {group: g, to: 3}}
      - scale: {web: 3}
      - wait: 15s
      - plimsoll: start
      - wait: 3m
    expect: {total: {bought: 0}}
  a-new-node-has-one:
    description: Its instance has joined, so the group is not held to fail, and its next node is waited for.
    aws: {groups: {spare: {}}}
    flags: [--expander=priority]
    objects:
      - {kind: ConfigMap, metadata: {name: cluster-autoscaler-priority-expander, namespace: kube-system}, data: {priorities: "20: ['^g$']\n10: ['^spare$']"}}
    timeline:
      - fault: {badBoots: {group: g, count: 1, defect: {providerId: duplicate}}}
      - scale: {web: 3}
      - wait: 14m40s
      - scale: {web: 4}
      - wait: 3m
    expect: {pods: {web: {running: 4}}, groups: {spare: {bought: 0}}}
