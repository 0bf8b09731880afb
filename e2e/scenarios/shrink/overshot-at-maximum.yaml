version: 1
name: overshot-at-maximum
description: >
  Heavy instances fill a group one unit past its maximum. Lowering desired capacity would let AWS
  terminate the busy light one, so that is refused. A dead heavy node must go all the same.
flags: [--scale-down-unready-time=3m]
aws:
  groups:
    mixed:
      max: 4
      desired: 3
      mixedInstancesPolicy:
        overrides:
          - {instanceType: m5.4xlarge, weightedCapacity: 2}
          - {instanceType: m5.2xlarge, weightedCapacity: 1}
      instances: [{instanceType: m5.2xlarge}, {instanceType: m5.4xlarge}]
objects:
  - kind: StatefulSet
    metadata: {name: db}
    spec:
      replicas: 3
      podManagementPolicy: Parallel
      template: {spec: {containers: [{resources: {requests: {cpu: "7"}}}]}}
timeline:
  - scale: {db: 5}
  - until: {pods: {db: {running: 5}}}
    within: 10m
  - fault: {hurtNodes: {group: mixed, count: 1, defect: silent}}
  - wait: 30m
expect:
  groups: {mixed: {removed: 1, endedByCloud: 0}}
variants:
  repair-keeps-failing:
    description: AWS denies every termination for a while. The retried repair must not renew the pause, which would outlast that.
    flags: [--repair-nodes, --unremovable-node-recheck-timeout=2m, --scale-down-delay-after-failure=30m, --scale-down-unneeded-time=1m]
    timeline:
      - cloud: {denyActions: {actions: ["autoscaling:TerminateInstanceInAutoScalingGroup"]}}
      - fault: {hurtNodes: {group: mixed, count: 1, defect: silent}}
      - wait: 50m
      - cloud: {denyActions: {actions: []}}
      - scale: {db: 0}
      - until: {groups: {mixed: {desired: 0}}}
        within: 15m
    expect: {groups: {mixed: {endedByCloud: 0}}}
  protection-allowed:
    description: The light instance is protected while the empty heavy ones go, and released afterwards.
    flags: [--aws-protect-during-withdrawal]
    aws: {deniedActions: []}
    timeline:
      - scale: {db: 5}
      - until: {pods: {db: {running: 5}}}
        within: 10m
      - scale: {db: 1}
      - until: {groups: {mixed: {removed: 2, desired: 1}}}
        within: 30m
      - wait: 10m
    expect: {groups: {mixed: {removed: 2, endedByCloud: 0}}, pods: {db: {running: 1, lost: 0}}}
  protected-in-vain:
    description: The termination is refused, and the heavy node is needed again. Lifting the protection now would have AWS terminate the light one.
    flags: [--aws-protect-during-withdrawal]
    aws: {deniedActions: []}
    timeline:
      - scale: {db: 5}
      - until: {pods: {db: {running: 5}}}
        within: 10m
      - scale: {db: 3}
      - cloud: {denyActions: {actions: ["autoscaling:TerminateInstanceInAutoScalingGroup"]}}
      - wait: 12m
      - scale: {db: 5}
      - wait: 5m
    expect: {total: {calls: {SetInstanceProtection: 1}}, groups: {mixed: {removed: 0, endedByCloud: 0}}}
