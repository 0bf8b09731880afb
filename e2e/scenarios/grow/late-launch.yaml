version: 1
name: late-launch
description: >
  A busy GPU group gets only part of a scale-up, and the rest lands between a read and a write.
  Whatever Plimsoll does about the unmet demand, AWS must not terminate a busy node.

aws:
  groups:
    gpu:
      desired: 5
      zones: [eu-central-1a, eu-central-1b, eu-central-1c]
      terminationPolicy: OldestInstance
      launchTemplate: {instanceType: g6.4xlarge}

objects:
  - kind: Deployment
    metadata: {name: ci}
    spec:
      replicas: 5
      template:
        spec:
          containers:
            - resources:
                requests: {cpu: "8", nvidia.com/gpu: "1"}
                limits: {nvidia.com/gpu: "1"}

timeline:
  - cloud: {noCapacity: {group: gpu, afterLaunching: 1}}
  - scale: {ci: 7}
  - until: {groups: {gpu: {desired: 7}}}
    within: 1m
  - cloud: {lateLaunch: {group: gpu, when: beforeNextWrite}}
  - until: {pods: {ci: {running: 6..}}}
    within: 5m
  - scale: {ci: 6}
  - wait: 1h
  - cloud: {recover: {}}
  - until: {groups: {gpu: {desired: 6, instances: 6}}}
    within: 1h

expect:
  groups: {gpu: {highestDesired: 7}}
  pods: {ci: {running: 6, lost: 0}}

variants:
  with-scale-in-protection:
    description: Where it may protect busy instances first, Plimsoll takes the demand back.
    flags: [--aws-protect-during-withdrawal]
    aws: {deniedActions: []}
