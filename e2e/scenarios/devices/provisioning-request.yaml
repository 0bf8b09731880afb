version: 1
name: provisioning-request
description: >
  Kueue asks for four nodes while its job is suspended. The request is provisioned once all four are
  usable, and they are kept until the job's pods come.
rigs: [virtual, local]
flags:
  - --enable-provisioning-requests
  - --scan-interval=2s
  - --scale-down-unneeded-time=5s
  - --scale-down-delay-after-add=5s
aws:
  timing: {reaction: 1s, pending: 1s, boot: 5s, terminating: 2s}
  groups:
    general: {min: 1, desired: 1}
    batch:
      tags: {k8s.io/cluster-autoscaler/node-template/label/pool: batch}
      launchTemplate: {node: {labels: {pool: batch}}}
objects:
  - kind: PodTemplate
    metadata: {name: worker}
    template: {spec: {nodeSelector: {pool: batch}, containers: [{resources: {requests: {cpu: 1500m}}}]}}
  - kind: ProvisioningRequest
    metadata: {name: train}
    spec:
      provisioningClassName: best-effort-atomic-scale-up.autoscaling.x-k8s.io
      podSets: [{podTemplateRef: {name: worker}, count: 4}]
  - kind: Deployment
    metadata: {name: workers}
    spec:
      replicas: 0
      template:
        metadata: {annotations: {autoscaling.x-k8s.io/consume-provisioning-request: train}}
        spec: {nodeSelector: {pool: batch}, containers: [{resources: {requests: {cpu: 1500m}}}]}
timeline:
  - until: {events: [default/train Provisioned=True CapacityIsProvisioned]}
    within: 3m
  - hold: {groups: {batch: {nodes: 4}}}
    for: 15s
  - scale: {workers: 4}
  - until: {pods: {workers: {running: 4}}}
    within: 1m
expect:
  groups: {batch: {scaleUps: 1, bought: 4, removed: 0}}
  events: [default/train Accepted=True]
variants:
  booking-expires:
    timeline:
      - until: {events: [Provisioned=True]}
        within: 3m
      - hold: {groups: {batch: {nodes: 4}}}
        for: 9m
      - wait: 5m
    expect: {groups: {batch: {bought: 4, desired: 0}}, events: [BookingExpired=True CapacityReservationTimeExpired]}
  restart-while-booting:
    aws: {timing: {boot: 90s}}
    first: [{wait: 20s}, {plimsoll: restart}]
  template-comes-late:
    without: [PodTemplate/worker]
    first:
      - wait: 5m
      - expect: {events: [waiting for PodTemplate default/worker], total: {bought: 0}}
      - apply:
          - kind: PodTemplate
            metadata: {name: worker}
            template: {spec: {nodeSelector: {pool: batch}, containers: [{resources: {requests: {cpu: 1500m}}}]}}
  aws-has-two:
    description: The checker fails any run that calls it provisioned. The two nodes are given back.
    rigs: [virtual, local]
    flags: [--aws-protect-during-withdrawal]
    aws: {deniedActions: []}
    without: [PodTemplate/worker]
    timeline:
      - cloud: {noCapacity: {group: batch, afterLaunching: 2}}
      - apply:
          - kind: PodTemplate
            metadata: {name: worker}
            template: {spec: {nodeSelector: {pool: batch}, containers: [{resources: {requests: {cpu: 1500m}}}]}}
      - until: {groups: {batch: {launched: 2, removed: 2, desired: 0, instances: 0}}}
        within: 3m
    expect: {events: [Provisioned=False CapacityIsNotFound, the nodes that came for it are removed]}
  aws-has-two-for-hours:
    description: With default timers and the stock IAM policy. It is provisioned once AWS has capacity again.
    flags: [--scan-interval=10s, --scale-down-unneeded-time=10m, --scale-down-delay-after-add=10m]
    without: [PodTemplate/worker]
    timeline:
      - cloud: {noCapacity: {group: batch, afterLaunching: 2}}
      - apply:
          - kind: PodTemplate
            metadata: {name: worker}
            template: {spec: {nodeSelector: {pool: batch}, containers: [{resources: {requests: {cpu: 1500m}}}]}}
      - until: {groups: {batch: {launched: 2, removed: 2, instances: 0}}}
        within: 5m
      - hold: {groups: {batch: {instances: 0, highestDesired: 4}}}
        for: 3h
      - cloud: {recover: {}}
      - until: {events: [Provisioned=True]}
        within: 45m
    expect: {groups: {batch: {nodes: 4}}}
  another-group-has-the-rest:
    aws:
      groups:
        spare:
          tags: {k8s.io/cluster-autoscaler/node-template/label/pool: batch}
          launchTemplate: {instanceType: r5.large, node: {labels: {pool: batch}}}
    flags: [--expander=price]
    without: [PodTemplate/worker]
    timeline:
      - cloud: {noCapacity: {group: batch, afterLaunching: 2}}
      - apply:
          - kind: PodTemplate
            metadata: {name: worker}
            template: {spec: {nodeSelector: {pool: batch}, containers: [{resources: {requests: {cpu: 1500m}}}]}}
      - until: {events: [Provisioned=True]}
        within: 10m
    expect: {groups: {batch: {nodes: 2}, spare: {bought: 2, nodes: 2}}}
  too-large-for-the-group:
    description: Nothing is bought for a part of it.
    aws: {groups: {batch: {max: 3}}}
    timeline: [{wait: 1h}]
    expect: {total: {bought: 0}, events: [Provisioned=False CapacityIsNotFound]}
  check-capacity:
    description: This class never buys, and is met once the nodes are there.
    objects:
      - {kind: ProvisioningRequest, metadata: {name: train}, spec: {provisioningClassName: check-capacity.autoscaling.x-k8s.io}}
    flags: [--scale-down-unneeded-time=20m]
    timeline:
      - wait: 30s
      - expect: {events: ["Provisioned=False CapacityIsNotFound: 4 of 4 pods have no node"]}
      - cloud: {setDesired: {group: batch, to: 4}}
      - until: {events: [Provisioned=True CapacityIsFound]}
        within: 5m
    expect: {total: {bought: 0}}
  check-capacity-once:
    objects:
      - kind: ProvisioningRequest
        metadata: {name: train}
        spec: {provisioningClassName: check-capacity.autoscaling.x-k8s.io, parameters: {noRetry: "true"}}
    timeline: [{wait: 1m}]
    expect: {total: {bought: 0}, events: [Failed=True CapacityIsNotFound]}
  pods-without-their-request:
    description: They are to use the request's capacity, so they cause no scale-up of their own.
    without: [ProvisioningRequest/train]
    timeline: [{scale: {workers: 4}}, {wait: 30m}]
    expect: {total: {bought: 0}, pods: {workers: {pending: 4, reason: ProvisioningRequest train}}}
