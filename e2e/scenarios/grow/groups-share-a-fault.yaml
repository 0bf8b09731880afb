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
  the-rest-are-sound:
    description: One of them is tried at a time, so the most expensive gets no node.
    aws: {groups: {d: null, e: null, f: {max: 100, launchTemplate: {instanceType: m5.24xlarge}}}}
    timeline:
      - fault: {badBoots: {group: a, defect: {pressure: memory}}}
      - fault: {badBoots: {group: b, defect: {pressure: memory}}}
      - scale: {web: 20}
      - until: {pods: {web: {running: 20}}}
        within: 30m
    flags: [--expander=priority]
    objects:
      - kind: ConfigMap
        metadata: {name: cluster-autoscaler-priority-expander, namespace: kube-system}
        data: {priorities: "{40: [^a$], 30: [^b$], 20: [^c$], 10: [^f$]}"}
    expect: {groups: {f: {bought: 0}}}
  a-trial-is-stuck:
    description: The third group has no capacity, and does not say so. The fourth is tried beside it.
    flags: [--expander=priority]
    aws: {groups: {e: null, f: null}}
    objects:
      - kind: ConfigMap
        metadata: {name: cluster-autoscaler-priority-expander, namespace: kube-system}
        data: {priorities: "{40: [^a$], 30: [^b$], 20: [^c$], 10: [^d$]}"}
    timeline:
      - fault: {badBoots: {group: a, defect: {pressure: memory}}}
      - fault: {badBoots: {group: b, defect: {pressure: memory}}}
      - cloud: {noCapacity: {group: c, cause: silent}}
      - scale: {web: 6}
      - until: {pods: {web: {running: 5..}}}
        within: 8m
