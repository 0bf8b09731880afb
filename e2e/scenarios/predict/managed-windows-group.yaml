version: 1
name: managed-windows-group
description: >
  Only its AMI type says that a managed node group at zero runs Windows. It grows for Windows pods
  and is never offered to Linux pods.

aws:
  groups:
    system: {min: 1, max: 1}
    windows:
      launchTemplate: {instanceType: m5.2xlarge}
      managedNodeGroup: {amiType: WINDOWS_FULL_2022_x86_64}

objects:
  - kind: Deployment
    metadata: {name: linux}
    spec:
      replicas: 1
      template:
        spec:
          nodeSelector: {kubernetes.io/os: linux}
          containers: [{resources: {requests: {cpu: "4"}}}]
  - kind: Deployment
    metadata: {name: windows}
    spec:
      replicas: 0
      template:
        spec:
          nodeSelector: {kubernetes.io/os: windows}
          containers: [{resources: {requests: {cpu: "4"}}}]

timeline:
  - hold: {total: {scaleUps: 0}}
    for: 5m
  - scale: {windows: 1}
  - until: {pods: {windows: {running: 1}}}
    within: 5m

expect:
  pods: {linux: {pending: 1}}
  total: {bought: 1}
