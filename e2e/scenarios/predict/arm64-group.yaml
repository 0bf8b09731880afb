version: 1
name: arm64-group
description: >
  The instance type says that a group at zero is arm64. Pods that require arm64 grow it, and those
  that require amd64 do not.

aws:
  groups:
    system: {min: 1, max: 1}
    graviton: {launchTemplate: {instanceType: m6g.xlarge}}

objects:
  - kind: Deployment
    metadata: {name: intel}
    spec:
      replicas: 1
      template:
        spec:
          affinity:
            nodeAffinity:
              requiredDuringSchedulingIgnoredDuringExecution:
                nodeSelectorTerms:
                  - matchExpressions: [{key: kubernetes.io/arch, operator: In, values: [amd64]}]
          containers: [{resources: {requests: {cpu: "3"}}}]
  - kind: Deployment
    metadata: {name: arm}
    spec:
      replicas: 0
      template:
        spec:
          affinity:
            nodeAffinity:
              requiredDuringSchedulingIgnoredDuringExecution:
                nodeSelectorTerms:
                  - matchExpressions: [{key: kubernetes.io/arch, operator: In, values: [arm64]}]
          containers: [{resources: {requests: {cpu: "3"}}}]

timeline:
  - hold: {total: {scaleUps: 0}}
    for: 5m
  - scale: {arm: 2}
  - until: {pods: {arm: {running: 2}}}
    within: 5m

expect:
  pods: {intel: {pending: 1}}
  total: {scaleUps: 1, bought: 2}
