version: 1
name: load-balancer-drain
description: >
  An empty node still forwards load balancer traffic. It is taken out of load balancers, and is
  ended only once their connections have had time to drain.

flags: [--load-balancer-drain-time=5m]

aws:
  groups:
    general: {desired: 1}

timeline:
  - until: {nodes: {general-1: {tainted: true}}}
    within: 11m
  - hold:
      nodes:
        general-1: {present: true, labelled: [node.kubernetes.io/exclude-from-external-load-balancers]}
    for: 4m55s
  - wait: 15s

expect: {groups: {general: {removed: 1}}}

variants:
  delay-deletion:
    description: A delay-deletion annotation holds the instance until it is taken off.
    flags: [--load-balancer-drain-time=0s]
    timeline:
      - patch: {Node/general-1: {metadata: {annotations: {delay-deletion.cluster-autoscaler.kubernetes.io/logs: "true"}}}}
      - until: {nodes: {general-1: {tainted: true}}}
        within: 11m
      - hold: {nodes: {general-1: {present: true}}}
        for: 1m
      - patch: {Node/general-1: {metadata: {annotations: {delay-deletion.cluster-autoscaler.kubernetes.io/logs: null}}}}
      - wait: 15s
  delay-deletion-timeout:
    description: An annotation that nobody takes off holds it only for the timeout.
    flags: [--load-balancer-drain-time=0s, --node-deletion-delay-timeout=5m]
    first:
      - patch: {Node/general-1: {metadata: {annotations: {delay-deletion.cluster-autoscaler.kubernetes.io/logs: "true"}}}}
