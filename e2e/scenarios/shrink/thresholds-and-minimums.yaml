version: 1
name: thresholds-and-minimums
description: >
  A node with more than half of its CPU requested stays, although its pod would fit elsewhere.

aws:
  groups:
    core: {min: 1, launchTemplate: {instanceType: m5.2xlarge}}
    general: {desired: 1}

objects:
  - kind: Pod
    metadata: {name: database}
    spec:
      containers: [{resources: {requests: {cpu: 1000m}}}]
  - kind: Deployment
    metadata: {name: web}
    spec:
      replicas: 1
      template:
        spec:
          containers: [{resources: {requests: {cpu: 1200m}}}]

placement:
  database: {core-1: 1}
  web: {general-1: 1}

timeline:
  - wait: 15m

expect: {nodes: {general-1: {present: true, tainted: false, reason: "62% of its cpu"}}}

variants:
  higher-threshold:
    description: The flag lets it go.
    flags: [--scale-down-utilization-threshold=0.7]
    expect: {groups: {general: {desired: 0}}}
  group-options:
    description: A group's tags outweigh the flags.
    aws:
      groups:
        general:
          tags:
            k8s.io/cluster-autoscaler/node-template/autoscaling-options/scaledownutilizationthreshold: "0.7"
            k8s.io/cluster-autoscaler/node-template/autoscaling-options/scaledownunneededtime: 1m
    timeline: [{wait: 2m}]
    expect: {groups: {general: {desired: 0}}}
  daemons-counted:
    description: DaemonSet pods count towards utilization.
    objects:
      - kind: DaemonSet
        metadata: {name: agent}
        spec:
          template:
            spec:
              containers: [{resources: {requests: {cpu: 1000m}}}]
      - kind: Deployment
        metadata: {name: web}
        spec:
          replicas: 1
          template:
            spec:
              containers: [{resources: {requests: {cpu: 200m}}}]
  daemons-ignored:
    description: The flag takes them out of both requests and room.
    flags: [--ignore-daemonsets-utilization]
    objects:
      - kind: DaemonSet
        metadata: {name: agent}
        spec:
          template:
            spec:
              containers: [{resources: {requests: {cpu: 1000m}}}]
      - kind: Deployment
        metadata: {name: web}
        spec:
          replicas: 1
          template:
            spec:
              containers: [{resources: {requests: {cpu: 200m}}}]
    expect: {groups: {general: {desired: 0}}}
  idle-gpu:
    description: A node with a GPU is measured by that alone.
    aws: {groups: {general: {launchTemplate: {instanceType: g4dn.xlarge}}}}
    objects:
      - kind: Deployment
        metadata: {name: web}
        spec:
          replicas: 1
          template:
            spec:
              containers: [{resources: {requests: {cpu: 3}}}]
    expect: {groups: {general: {desired: 0}}}
  group-minimum:
    description: Idle nodes go only down to the group's minimum.
    aws: {groups: {general: {min: 2, desired: 4}}}
    first: [{scale: {web: 0}}]
    expect:
      groups:
        general: {desired: 2, removed: 2}
      nodes:
        general-1: {reason: minimum of 2}
  cluster-minimum:
    description: And only down to the cluster's.
    flags: ["--cores-total=12:100"]
    aws: {groups: {general: {desired: 4}}}
    first: [{scale: {web: 0}}]
    expect:
      groups:
        general: {desired: 2}
      nodes:
        general-1: {reason: minimum of cpu}
  annotated:
    description: An idle node can be annotated to stay.
    first:
      - scale: {web: 0}
      - patch: {Node/general-1: {metadata: {annotations: {cluster-autoscaler.kubernetes.io/scale-down-disabled: "true"}}}}
    expect: {nodes: {general-1: {present: true, tainted: false, reason: "scale-down-disabled"}}}
  switched-off:
    description: Nothing goes with scale-down off.
    flags: [--scale-down-enabled=false]
    first: [{scale: {web: 0}}]
    expect: {nodes: {general-1: {present: true, tainted: false, reason: "switched off"}}}
  not-managed:
    description: A node of a group that is not discovered is left alone.
    aws: {groups: {general: {discoverable: false}}}
    first: [{scale: {web: 0}}]
    expect: {nodes: {general-1: {present: true, tainted: false, reason: "no managed group"}}}
  unready:
    description: An unready node waits twenty minutes rather than ten.
    timeline:
      - scale: {web: 0}
      - cloud: {kubeletStops: {instance: general-1}}
      - wait: 19m
      - expect: {nodes: {general-1: {present: true, reason: unready and unneeded}}}
      - wait: 3m
    expect: {groups: {general: {desired: 0, removed: 1}}}
  unready-kept:
    description: Or for ever, if the flag says so.
    flags: [--scale-down-unready-enabled=false]
    timeline:
      - scale: {web: 0}
      - cloud: {kubeletStops: {instance: general-1}}
      - wait: 1h
    expect: {nodes: {general-1: {present: true, tainted: false, reason: "unready nodes are not removed"}}}
