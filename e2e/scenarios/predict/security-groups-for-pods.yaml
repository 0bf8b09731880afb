version: 1
name: security-groups-for-pods
description: >
  A pod with a security group asks for a branch interface. Only types that support trunking have
  any, so that group grows from zero and the burstable one does not.

aws:
  groups:
    system: {min: 1, max: 1, launchTemplate: {instanceType: t3.medium}}
    burstable: {launchTemplate: {instanceType: t3.medium}}
    trunking:
      launchTemplate:
        instanceType: m5.large
        node:
          late: [{after: 20s, resources: {vpc.amazonaws.com/pod-eni: 9}}]

objects:
  - kind: Deployment
    metadata: {name: secured}
    spec:
      replicas: 12
      template:
        spec:
          containers:
            - resources:
                requests: {cpu: 50m, vpc.amazonaws.com/pod-eni: "1"}
                limits: {vpc.amazonaws.com/pod-eni: "1"}

timeline:
  - until: {pods: {secured: {running: 12}}}
    within: 5m

expect:
  groups: {trunking: {bought: 2}}
  total: {scaleUps: 1}

variants:
  no-type-supports-it:
    aws: {groups: {trunking: null}}
    timeline: [wait: 5m]
    expect:
      pods: {secured: {pending: 12, reason: Insufficient vpc.amazonaws.com/pod-eni}}
      total: {scaleUps: 0}
