version: 1
name: surge-before-eviction
description: >
  One replica under a budget of one holds a nearly empty node. Its successor is Ready before it is
  evicted, and the node goes.
rigs: [virtual, local]
flags:
  - --surge-before-eviction
  - --scan-interval=2s
  - --scale-down-unneeded-time=5s
aws:
  timing: {reaction: 1s, pending: 1s, boot: 5s, terminating: 2s}
  groups:
    general: {desired: 2, launchTemplate: {instanceType: m5.xlarge}}
objects:
  - kind: Deployment
    metadata: {name: base}
    spec: {replicas: 1, template: {spec: {containers: [{resources: {requests: {cpu: 2500m}}}]}}}
  - kind: Deployment
    metadata: {name: solo}
    spec:
      replicas: 1
      template:
        metadata: {annotations: {sim.plimsoll.dev/ready-after: 6s}}
        spec: {containers: [{resources: {requests: {cpu: 100m}}}]}
  - {kind: PodDisruptionBudget, metadata: {name: solo}, spec: {minAvailable: 1, selector: {matchLabels: {app: solo}}}}
placement: {base: {general-1: 1}, solo: {general-2: 1}}
timeline:
  # The budget would refuse an eviction that left no pod Ready.
  - until: {total: {nodes: 1}}
    within: 2m
expect: {pods: {solo: {running: 1, evicted: 1, lost: 0, onlyOn: [general-1]}}}
variants:
  budget-by-unavailable:
    description: Such a budget counts by the Deployment's replicas, which the old pod is no longer one of.
    rigs: [virtual, local]
    objects: [{kind: PodDisruptionBudget, metadata: {name: solo}, spec: {minAvailable: null, maxUnavailable: 0}}]
  recreate-strategy:
    description: This Deployment must never have two pods, so its budget keeps the node.
    rigs: [virtual, local]
    objects: [{kind: Deployment, metadata: {name: solo}, spec: {strategy: {type: Recreate}}}]
    timeline:
      - hold: {pods: {solo: {running: 1, evicted: 0}}}
        for: 30s
    expect: {total: {nodes: 2}}
  no-budget:
    description: The old pod stays for as long as the new one takes.
    without: [PodDisruptionBudget/solo]
    objects: [{kind: Deployment, metadata: {name: solo}, spec: {template: {metadata: {annotations: {sim.plimsoll.dev/ready-after: 2m}}}}}]
    flags: [--scale-down-unneeded-time=3m]
    timeline:
      - until: {pods: {solo: {running: 2}}}
        within: 5m
      - hold: {pods: {solo: {evicted: 0}}}
        for: 115s
      - wait: 2m
  killed-meanwhile:
    description: The next leader finishes the move.
    rigs: [virtual, local]
    timeline:
      - until: {pods: {solo: {running: 2}}}
        within: 1m
      - plimsoll: restart
      - until: {total: {nodes: 1}}
        within: 2m
  node-is-wanted-again:
    description: The pod goes back to its ReplicaSet, which drops the one that is not Ready.
    rigs: [virtual, local]
    objects: [{kind: Deployment, metadata: {name: solo}, spec: {template: {metadata: {annotations: {sim.plimsoll.dev/ready-after: 20s}}}}}]
    timeline:
      - until: {pods: {solo: {running: 2}}}
        within: 2m
      - patch: {Node/general-2: {metadata: {annotations: {cluster-autoscaler.kubernetes.io/scale-down-disabled: "true"}}}}
      - until: {pods: {solo: {running: 1}}}
        within: 15s
    expect: {pods: {solo: {evicted: 0, onlyOn: [general-2]}}}
  successor-never-ready:
    description: The move is given up, and tried again ever more rarely.
    objects: [{kind: Deployment, metadata: {name: solo}, spec: {template: {metadata: {annotations: {sim.plimsoll.dev/ready-after: 1h}}}}}]
    timeline:
      - until: {pods: {solo: {running: 2}}}
        within: 2h
      - until: {pods: {solo: {running: 1}}}
        within: 11m
    expect: {pods: {solo: {evicted: 0, onlyOn: [general-2]}}}
  deployment-deleted-meanwhile:
    description: The garbage collector does not know the old pod, so Plimsoll evicts it.
    timeline:
      - until: {pods: {solo: {running: 2}}}
        within: 1m
      - plimsoll: stop
      - delete: [Deployment/solo, PodDisruptionBudget/solo]
      - patch: {Node/general-2: {metadata: {annotations: {cluster-autoscaler.kubernetes.io/scale-down-disabled: "true"}}}}
      - plimsoll: start
      - wait: 2m
    expect: {pods: {solo: {running: 0, evicted: 1}}}
