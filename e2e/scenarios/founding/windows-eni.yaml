version: 1
name: windows-eni
description: >
  A Windows job needs a PrivateIPv4Address, and the Windows group is at zero with no tag for its
  operating system or that resource. It must grow for the job, and never for Linux pods.
rigs: [virtual, local, kind]
emulator: true

flags:
  - --scan-interval=2s
  - --scale-down-unneeded-time=10s
  - --scale-down-delay-after-add=10s

aws:
  timing: {reaction: 1s, pending: 1s, boot: 6s, terminating: 2s}
  groups:
    linux-full: {min: 1, max: 1}
    linux-spare: {max: 3}
    windows:
      tags:
        k8s.io/cluster-autoscaler/node-template/taint/dedicated: WINDOWS:NoSchedule
      launchTemplate:
        instanceType: m5.2xlarge
        image: ami-windows
        node:
          taints: ["dedicated=WINDOWS:NoSchedule"]

objects:
  - kind: Job
    metadata: {name: build}
    spec:
      parallelism: 0
      completions: 1
      template:
        metadata:
          annotations: {sim.plimsoll.dev/run-time: 5s}
        spec:
          nodeSelector: {beta.kubernetes.io/os: windows}
          tolerations: &dedicated [{key: dedicated, value: WINDOWS, effect: NoSchedule}]
          initContainers: [{resources: {requests: {cpu: 250m}}}]
          containers:
            - resources:
                requests: {cpu: "7", memory: 15000Mi, vpc.amazonaws.com/PrivateIPv4Address: "1"}
                limits: {vpc.amazonaws.com/PrivateIPv4Address: "1"}
  # Only its operating system keeps this pod off the Windows group, and it is too large for the others.
  - kind: Deployment
    metadata: {name: linux-build}
    spec:
      replicas: 0
      template:
        spec:
          nodeSelector: {kubernetes.io/os: linux}
          tolerations: *dedicated
          containers: [{resources: {requests: {cpu: "4"}}}]
  - kind: Deployment
    metadata: {name: small}
    spec:
      replicas: 0
      template:
        spec:
          nodeSelector: {kubernetes.io/os: windows}
          tolerations: *dedicated
          containers:
            - resources:
                requests: {cpu: 50m, vpc.amazonaws.com/PrivateIPv4Address: "1"}
                limits: {vpc.amazonaws.com/PrivateIPv4Address: "1"}

timeline:
  - scale: {linux-build: 1}
  - until: {pods: {linux-build: {reason: node affinity/selector}}}
    within: 1m
  - expect: {total: {scaleUps: 0}}
  - scale: {build: 1}
  - until: {pods: {build: {succeeded: 1}}}
    within: 3m
  - until: {groups: {windows: {desired: 0}}}
    within: 2m

expect:
  groups:
    windows: {highestDesired: 1, removed: 1}
  total: {scaleUps: 1}

variants:
  never-had-a-node:
    description: A managed node group that has never had a node. Only its AMI type says Windows.
    rigs: [virtual, local]
    aws:
      groups:
        windows:
          tags: null
          launchTemplate: {instanceType: m5.2xlarge}
          managedNodeGroup: {amiType: WINDOWS_CORE_2022_x86_64, taints: ["dedicated=WINDOWS:NoSchedule"]}

  restart-days-later:
    description: The group had a node once. Plimsoll restarts days after it left.
    aws:
      groups: {windows: {desired: 1}}
    first:
      - until: {groups: {windows: {desired: 0}}}
        within: 5m
      - wait: 5m
      - plimsoll: stop
      - wait: 72h
      - plimsoll: start
    expect:
      groups: {windows: {scaleUps: 1, removed: 2}}
      total: {bought: 1}

  addresses-come-late:
    description: The resource appears a minute after the node is Ready. That is no reason to buy another.
    rigs: [virtual, local, kind]
    aws:
      groups:
        windows:
          launchTemplate:
            instanceType: m5.2xlarge
            image: ami-windows
            node:
              taints: ["dedicated=WINDOWS:NoSchedule"]
              late: [{after: 1m, resources: {vpc.amazonaws.com/PrivateIPv4Address: 14}}]

  nine-addresses-a-node:
    description: Twelve small pods on m5.large, which has nine addresses, need two nodes.
    rigs: [virtual, local]
    aws:
      groups:
        windows:
          launchTemplate: &small-node
            instanceType: m5.large
            image: ami-windows
            node: {taints: ["dedicated=WINDOWS:NoSchedule"]}
    timeline: &twelve-pods
      - scale: {small: 12}
      - until: {pods: {small: {running: 12}}}
        within: 5m
      - wait: 1m
    expect:
      total: {scaleUps: 1, bought: 2}

  prefix-delegation:
    description: With prefix delegation on, one m5.large has addresses for all twelve.
    rigs: [virtual, local]
    aws:
      groups:
        windows:
          launchTemplate:
            instanceType: m5.large
            image: ami-windows
            node:
              taints: ["dedicated=WINDOWS:NoSchedule"]
              allocatable: {vpc.amazonaws.com/PrivateIPv4Address: 144}
    objects:
      - kind: ConfigMap
        metadata: {name: amazon-vpc-cni, namespace: kube-system}
        data: {enable-windows-ipam: "true", enable-windows-prefix-delegation: "true"}
    timeline: *twelve-pods
    expect:
      total: {scaleUps: 1, bought: 1}

  tag-claims-too-many:
    description: A tag claims 14 addresses and real nodes have 9. The first node corrects it.
    aws:
      groups:
        windows:
          launchTemplate: *small-node
          tags:
            k8s.io/cluster-autoscaler/node-template/resources/vpc.amazonaws.com/PrivateIPv4Address: 14
    timeline:
      - scale: {small: 12}
      - until: {pods: {small: {running: 12}}}
        within: 5m
      - expect: {total: {bought: 2}}
      - wait: 10m
      - scale: {small: 30}
      - until: {pods: {small: {running: 30}}}
        within: 5m
    expect:
      groups: {windows: {scaleUps: 3, bought: 4, reason: PrivateIPv4Address}}
