version: 1
name: removal-steps
description: >
  An underused node is tainted, cordoned, labelled and drained. Each variant sets one flag.

aws:
  groups:
    core: {min: 1, launchTemplate: {instanceType: m5.2xlarge}}
    general: {desired: 1}

objects:
  - kind: Deployment
    metadata: {name: web}
    spec:
      replicas: 1
      template:
        spec:
          containers: [{resources: {requests: {cpu: 300m}}}]

placement:
  web: {general-1: 1}

timeline:
  - until: {nodes: {general-1: {tainted: true}}}
    within: 11m

expect:
  nodes:
    general-1: {cordoned: true, labelled: [node.kubernetes.io/exclude-from-external-load-balancers]}

variants:
  cordon-node-before-terminating:
    flags: [--cordon-node-before-terminating=false]
    expect: {nodes: {general-1: {cordoned: false}}}
  exclude-from-load-balancers:
    flags: [--exclude-from-load-balancers=false]
    expect: {nodes: {general-1: {cordoned: true, unlabelled: [node.kubernetes.io/exclude-from-external-load-balancers]}}}
  old-candidate-taint:
    description: Cluster Autoscaler marked the node nine minutes ago, which counts for nothing by default.
    first: &marked
      - plimsoll: stop
      - wait: 9m
      - patch:
          Node/general-1:
            metadata: {annotations: {plimsoll.io/state: null}}
            spec: {taints: [{key: DeletionCandidateOfClusterAutoscaler, value: "1767571200", effect: PreferNoSchedule}]}
      - plimsoll: start
    timeline: [{wait: 3m}]
    expect: {total: {removed: 0}}
  node-deletion-candidate-ttl:
    flags: [--node-deletion-candidate-ttl=1h]
    first: *marked
    timeline: [{wait: 3m}]
    expect: {total: {removed: 1}}
  busy-gpu:
    description: Its one GPU is in use, so it stays.
    aws: &gpus {groups: {core: {launchTemplate: {instanceType: g4dn.2xlarge}}, general: {launchTemplate: {instanceType: g4dn.xlarge}}}}
    objects: &with-a-gpu
      - kind: Deployment
        metadata: {name: web}
        spec: {template: {spec: {containers: [{resources: {requests: {nvidia.com/gpu: 1}, limits: {nvidia.com/gpu: 1}}}]}}}
    timeline: [{wait: 12m}]
    expect: {total: {removed: 0}}
  scale-down-gpu-utilization-threshold:
    flags: [--scale-down-gpu-utilization-threshold=1]
    aws: *gpus
    objects: *with-a-gpu
    timeline: [{wait: 12m}]
    expect: {total: {removed: 1}}
  mirror-pod:
    description: A large static pod counts towards utilization.
    objects: &static-pod
      - kind: Pod
        metadata: {name: static, annotations: {kubernetes.io/config.mirror: x}}
        spec: {containers: [{resources: {requests: {cpu: 1000m}}}]}
    placement: &with-static {web: {general-1: 1}, static: {general-1: 1}}
    timeline: [{wait: 12m}]
    expect: {total: {removed: 0}}
  ignore-mirror-pods-utilization:
    flags: [--ignore-mirror-pods-utilization]
    objects: *static-pod
    placement: *with-static
    timeline: [{wait: 12m}]
    expect: {total: {removed: 1}}
  custom-controller:
    description: A pod of an unknown kind of controller keeps the node.
    objects: &operated
      - kind: Pod
        metadata:
          name: operated
          ownerReferences: [{apiVersion: example.com/v1, kind: Widget, name: w, uid: w, controller: true}]
        spec: {containers: [{resources: {requests: {cpu: 100m}}}]}
    placement: &with-operated {web: {general-1: 1}, operated: {general-1: 1}}
    timeline: [{wait: 12m}]
    expect: {total: {removed: 0}}
  skip-nodes-with-custom-controller-pods:
    flags: [--skip-nodes-with-custom-controller-pods=false]
    objects: *operated
    placement: *with-operated
    timeline: [{wait: 12m}]
    expect: {total: {removed: 1}}
  blocking-system-pod-distruption-timeout:
    description: A new system pod would keep the node for an hour.
    flags: [--blocking-system-pod-distruption-timeout=5m]
    first:
      - patch: {Node/core-1: {spec: {unschedulable: true}}}
      - apply:
          - kind: Deployment
            metadata: {name: dns, namespace: kube-system}
            spec: {replicas: 1, template: {spec: {containers: [{resources: {requests: {cpu: 100m}}}]}}}
      - wait: 1s
      - patch: {Node/core-1: {spec: {unschedulable: false}}}
    timeline:
      - hold: {total: {removed: 0}}
        for: 14m
      - wait: 3m
    expect: {total: {removed: 1}}
  max-pod-eviction-time:
    description: A budget that empties once the drain has begun is waited on for this long.
    flags: [--max-pod-eviction-time=30s]
    kubernetes: &lagging {watchLag: 2s}
    first: &refused
      - until: {nodes: {general-1: {tainted: true}}}
        within: 11m
      - wait: 4500ms
      - apply:
          - kind: PodDisruptionBudget
            metadata: {name: web}
            spec: {minAvailable: 1, selector: {matchLabels: {app: web}}}
      - hold: {nodes: {general-1: {tainted: true}}}
        for: 25s
      - until: {nodes: {general-1: {tainted: false}}}
        within: 20s
      - delete: [PodDisruptionBudget/web]
    timeline: [{wait: 1m}]
    expect: {total: {removed: 0}}
  unremovable-node-recheck-timeout:
    flags: [--max-pod-eviction-time=30s, --unremovable-node-recheck-timeout=30m]
    kubernetes: *lagging
    first: *refused
    timeline: &half-an-hour-later
      - hold: {total: {removed: 0}}
        for: 29m
      - wait: 13m
    expect: {total: {removed: 1}}
  scale-down-delay-after-failure:
    flags: [--max-pod-eviction-time=30s, --scale-down-delay-after-failure=30m]
    kubernetes: *lagging
    first: *refused
    timeline: *half-an-hour-later
    expect: {total: {removed: 1}}
  consolidation-min-node-age:
    description: A node that consolidation would replace is left alone while it is young.
    flags: [--consolidate, --consolidation-min-node-age=1000h]
    aws: {groups: {core: null, general: {launchTemplate: {instanceType: m5.4xlarge}}, small: {}}}
    timeline: [{wait: 1h}]
    expect: {total: {bought: 0}}
