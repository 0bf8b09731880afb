version: 1
name: expander-flip-flop
description: >
  Ten pods each need a node of their own, and the priority expander prefers Spot. There must be one
  purchase, Spot from 3 to 13, however many decisions are made while the nodes boot.
rigs: [virtual, local, kind]
emulator: true

flags:
  - --expander=priority
  - --scan-interval=2s

aws:
  timing: {reaction: 1s, pending: 1s, boot: 25s}
  groups:
    eks-Ec2Spot: {min: 3, max: 20, launchTemplate: {spot: true}}
    eks-OnDemand: {min: 1, max: 20}

objects:
  - kind: ConfigMap
    metadata: {name: cluster-autoscaler-priority-expander, namespace: kube-system}
    data:
      priorities: |
        20:
          - .*Ec2Spot.*
        10:
          - .*OnDemand.*
  - kind: Deployment
    metadata: {name: runner}
    spec:
      replicas: 4
      template:
        spec:
          affinity:
            podAntiAffinity:
              requiredDuringSchedulingIgnoredDuringExecution:
                - topologyKey: kubernetes.io/hostname
                  labelSelector: {matchLabels: {app: runner}}
          containers: [{resources: {requests: {cpu: 100m, memory: 128Mi}}}]

timeline:
  - until: {pods: {runner: {running: 4}}}
    within: 1m
  - scale: {runner: 14}
  - until: {pods: {runner: {running: 14}}}
    within: 2m
  - hold: {total: {bought: 10}}
    for: 5s

expect:
  groups:
    eks-Ec2Spot: {desired: 13, scaleUps: 1}
    eks-OnDemand: {desired: 1, scaleUps: 0}

variants:
  slow-boot:
    description: The nodes take twelve minutes to join.
    aws: {timing: {boot: 12m}}
    timeline:
      - scale: {runner: 14}
      - until: {pods: {runner: {running: 14}}}
        within: 15m

  least-waste: {flags: [--expander=least-waste], expect: &one-purchase {total: {scaleUps: 1, bought: 10}}}
  least-nodes: {flags: [--expander=least-nodes], expect: *one-purchase}
  most-pods: {flags: [--expander=most-pods], expect: *one-purchase}
  random: {flags: [--expander=random], expect: *one-purchase}
  price: {flags: [--expander=price]}
  chained: {flags: ["--expander=priority,least-waste"]}

  priorities-reversed:
    description: The priorities are listed lowest first.
    rigs: [virtual, local]
    objects:
      - kind: ConfigMap
        metadata: {name: cluster-autoscaler-priority-expander, namespace: kube-system}
        data: {priorities: "10: [.*OnDemand.*]\n20: [.*Ec2Spot.*]\n"}

  host-ports:
    description: A host port keeps the pods apart.
    rigs: [virtual, local]
    objects:
      - kind: Deployment
        metadata: {name: runner}
        spec:
          template:
            spec:
              affinity: null
              containers: [{ports: [{containerPort: 8080, hostPort: 8080}]}]

  hostname-spread:
    description: A spread constraint keeps the pods apart, as it asks for more domains than there are.
    rigs: [virtual, local]
    objects:
      - kind: Deployment
        metadata: {name: runner}
        spec:
          template:
            spec:
              affinity: null
              topologySpreadConstraints:
                - topologyKey: kubernetes.io/hostname
                  maxSkew: 1
                  minDomains: 20
                  whenUnsatisfiable: DoNotSchedule
                  labelSelector: {matchLabels: {app: runner}}

  restart-while-booting:
    description: Plimsoll is killed while the nodes boot, and its successor counts them too.
    rigs: [virtual, local, kind]
    emulator: true
    aws: {timing: {boot: 45s}}
    timeline:
      - until: {pods: {runner: {running: 4}}}
        within: 1m
      - scale: {runner: 14}
      - until: {groups: {eks-Ec2Spot: {desired: 13}}}
        within: 1m
      - plimsoll: restart
      - until: {pods: {runner: {running: 14}}}
        within: 2m

  spot-delivers-six:
    description: Spot delivers only six, so On-Demand grows by exactly four.
    rigs: [virtual, local, kind]
    timeline:
      - until: {pods: {runner: {running: 4}}}
        within: 1m
      - cloud: {noCapacity: {group: eks-Ec2Spot, afterLaunching: 6}}
      - scale: {runner: 14}
      - until: {groups: {eks-Ec2Spot: {launched: 6}}}
        within: 1m
      - until: {groups: {eks-OnDemand: {desired: 5}}}
        within: 10s
      - until: {pods: {runner: {running: 14}}}
        within: 2m
    expect:
      groups:
        eks-Ec2Spot: {nodes: 9, scaleUps: 1, endedByCloud: 0}
        eks-OnDemand: {scaleUps: 1, bought: 4}
