version: 1
name: similar-groups
description: >
  Two groups that differ in one label are not similar, so the preferred one gets all four nodes.
  Each variant makes them count as similar, or not, by one flag.

flags: [--balance-similar-node-groups, --expander=priority]

aws:
  groups:
    first: {tags: {k8s.io/cluster-autoscaler/node-template/label/team: a}, launchTemplate: {instanceType: m5.large, node: {labels: {team: a}}}}
    second: {tags: {k8s.io/cluster-autoscaler/node-template/label/team: b}, launchTemplate: {instanceType: m5.large, node: {labels: {team: b}}}}

objects:
  - kind: ConfigMap
    metadata: {name: cluster-autoscaler-priority-expander, namespace: kube-system}
    data: {priorities: "{20: [first], 10: [second]}"}
  - kind: Deployment
    metadata: {name: web}
    spec:
      replicas: 4
      template:
        spec:
          containers: [{resources: {requests: {cpu: 1500m}}}]

timeline: [{wait: 3m}]

expect: {groups: {first: {desired: 4}, second: {desired: 0}}}

variants:
  balancing-ignore-label:
    flags: [--balancing-ignore-label=team]
    expect: &balanced {groups: {first: {desired: 2}, second: {desired: 2}}}
  balancing-label:
    flags: [--balancing-label=kubernetes.io/arch]
    expect: *balanced
  all-ratios-widened:
    description: A quarter less memory passes when all three ratios allow it.
    flags: [--balancing-ignore-label=team, --memory-difference-ratio=0.4, --max-allocatable-difference-ratio=0.4, --max-free-difference-ratio=0.4]
    aws: &less-memory
      groups:
        second:
          tags: {k8s.io/cluster-autoscaler/node-template/resources/memory: 6Gi}
          launchTemplate: {node: {capacity: {memory: 6Gi}, allocatable: {memory: 6Gi}}}
    expect: *balanced
  memory-difference-ratio:
    description: Left at its default, each ratio alone keeps them apart.
    flags: [--balancing-ignore-label=team, --max-allocatable-difference-ratio=0.4, --max-free-difference-ratio=0.4]
    aws: *less-memory
  max-allocatable-difference-ratio:
    flags: [--balancing-ignore-label=team, --memory-difference-ratio=0.4, --max-free-difference-ratio=0.4]
    aws: *less-memory
  max-free-difference-ratio:
    flags: [--balancing-ignore-label=team, --memory-difference-ratio=0.4, --max-allocatable-difference-ratio=0.4]
    aws: *less-memory
