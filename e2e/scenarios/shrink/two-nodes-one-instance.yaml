version: 1
name: two-nodes-one-instance
description: >
  A second Ready Node carries the provider ID of a busy one, as does a machine made from an image of it.
  The newer, empty Node is taken for the instance's. An instance that two Ready Nodes name must not be ended.
aws:
  groups:
    general: {min: 0, max: 5, desired: 2}
objects:
  - kind: Deployment
    metadata: {name: db}
    spec:
      replicas: 2
      template:
        metadata: {annotations: {cluster-autoscaler.kubernetes.io/safe-to-evict: "false"}}
        spec:
          containers: [{resources: {requests: {cpu: 1500m}}}]
timeline:
  - wait: 1m
  - apply:
      - kind: Node
        metadata: {name: twin}
        spec: {providerID: "aws:///eu-central-1a/i-08d59f0d600000001"}
        status: {capacity: {cpu: "2", memory: 7Gi, pods: "29"}}
  - wait: 15m
expect:
  pods: {db: {lost: 0}}
variants:
  twin-is-the-busy-one:
    description: The first Node is empty, and the pods are on the second. Once that has gone, so does the instance.
    timeline:
      - scale: {db: 0}
      - apply:
          - kind: Node
            metadata: {name: twin, labels: {copy: "true"}}
            spec: {providerID: "aws:///eu-central-1a/i-08d59f0d600000001"}
            status: {capacity: {cpu: "2", memory: 7Gi, pods: "29"}}
          - {kind: Pod, metadata: {name: job}, spec: {nodeSelector: {copy: "true"}, containers: [{}]}}
      - wait: 30m
      - expect: {nodes: {general-1: {present: true, reason: names the same instance}}}
      - delete: [Pod/job, Node/twin]
      - until: {nodes: {general-1: {present: false}}}
        within: 12m
  neighbour-has-the-same-id:
    description: One instance then seems to have no Node, and is not ended either.
    timeline:
      - plimsoll: stop
      - patch: {Node/general-2: {spec: {providerID: "aws:///eu-central-1a/i-08d59f0d600000001"}}}
      - plimsoll: start
      - wait: 1h
    expect: {pods: {db: {lost: 0}}, total: {removed: 0}}
  copy-of-a-dead-node:
    description: A new Node has the ID of a dead, idle one. Its own instance then seems to have no Node.
    flags: [--scale-down-enabled=false]
    timeline:
      - scale: {db: 0}
      - cloud: {kubeletStops: {instance: general-1}}
      - fault: {badBoots: {group: general, count: 1, defect: {providerId: duplicate}}}
      - wait: 2m
      - scale: {db: 2}
      - wait: 1h
    expect: {pods: {db: {running: 2, lost: 0}}, total: {removed: 0}}
  first-node-is-unready:
    description: Its kubelet still runs, so it is no leftover, and pods may come back to it.
    timeline:
      - scale: {db: 0}
      - fault: {hurtNodes: {group: general, count: 2, defect: twin}}
      - wait: 2m
      - fault: {hurtNodes: {group: general, count: 2, defect: {pressure: disk}}}
      - wait: 1h
    expect: {total: {removed: 0}}
  original-is-terminated:
    description: The copy is then the only Node to name that instance, while reads still list it.
    aws: {groups: {general: {terminateHook: 10m, terminationPolicy: OldestInstance}}}
    timeline:
      - fault: {hurtNodes: {group: general, count: 1, defect: {providerId: duplicate}}}
      - wait: 20m
      - cloud: {setDesired: {group: general, by: -1}}
      - wait: 2m
      - delete: [Node/general-1]
      - wait: 1h
    expect: {nodes: {general-2: {present: true}}, total: {removed: 0}}
  both-are-silent:
    description: Either may be the instance's own, and come back without the taint of a removal.
    timeline:
      - scale: {db: 0}
      - fault: {hurtNodes: {node: general-2, defect: twin}}
      - wait: 2m
      - fault: {hurtNodes: {node: general-2, defect: silent}}
      - wait: 1h
    expect: {nodes: {general-2: {present: true}}}
  no-node-is-coming:
    description: The instance that seems to have no Node is not waited for as if it were booting.
    timeline:
      - plimsoll: stop
      - patch: {Node/general-2: {spec: {providerID: "aws:///eu-central-1a/i-08d59f0d600000001"}}}
      - plimsoll: start
      - wait: 10s
      - scale: {db: 3}
      - until: {pods: {db: {running: 3}}}
        within: 2m
  restart-while-others-boot:
    description: To a new leader that instance is overdue, which says nothing of those that are booting.
    aws: {groups: {other: {desired: 0, launchTemplate: {instanceType: m5.4xlarge}}}}
    flags: [--expander=least-waste]
    timeline:
      - fault: {hurtNodes: {group: general, count: 1, defect: {providerId: duplicate}}}
      - wait: 20m
      - scale: {db: 4}
      - wait: 10s
      - plimsoll: restart
      - wait: 5m
    expect: {pods: {db: {running: 4}}, total: {scaleUps: 1}}
  idle-copy-of-a-dead-node:
    description: The copy is empty, and removing it would terminate the other Node's instance.
    timeline:
      - scale: {db: 0}
      - fault: {hurtNodes: {group: general, count: 1, defect: {providerId: duplicate}}}
      - cloud: {kubeletStops: {instance: general-1}}
      - wait: 1h
    expect: {total: {removed: 0}}
  id-is-copied-between-leaders:
    description: To the new leader an old instance is one more without a Node, among those that it had asked for.
    aws: {groups: {general: {max: 20}}}
    timeline:
      - fault: {variedBoots: {upTo: 1m}}
      - scale: {db: 11}
      - until: {total: {scaleUps: 1}}
        within: 10s
      - wait: 1s
      - plimsoll: kill
      - patch: {Node/general-2: {spec: {providerID: "aws:///eu-central-1a/i-08d59f0d600000001"}}}
      - wait: 80s
      - plimsoll: start
      - wait: 1h
    expect: {pods: {db: {lost: 0}}, total: {removed: 0}}
  twin-comes-during-a-resumed-removal:
    description: The new leader's watch of Nodes is stale from the start, and does not show the twin.
    flags: [--node-delete-delay-after-taint=10s]
    aws: {groups: {general: {max: 2, launchTemplate: {node: {bootTime: 5s}}}}}
    timeline:
      - scale: {db: 1}
      - until: {nodes: {general-2: {tainted: true}}}
        within: 15m
      - plimsoll: stop
      - staleWatch: {for: 3m}
      - plimsoll: start
      - wait: 1s
      - fault: {hurtNodes: {node: general-2, defect: twin}}
      - scale: {db: 2}
      - wait: 5m
    expect: {total: {removed: 0}}
