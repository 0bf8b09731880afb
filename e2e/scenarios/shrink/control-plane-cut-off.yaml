version: 1
name: control-plane-cut-off
description: >
  Every kubelet loses the control plane for 40 minutes, while its pods go on serving. No node is
  terminated, then or when they come back.
aws: {groups: {first: {desired: 6, max: 20}}}
objects:
  - kind: StatefulSet
    metadata: {name: web}
    spec:
      replicas: 6
      template:
        spec: {containers: [{resources: {requests: {cpu: 1500m}}}]}
        metadata: {annotations: {cluster-autoscaler.kubernetes.io/safe-to-evict: 'false'}}
timeline:
  - {wait: 5m}
  - {fault: {hurtNodes: {group: first, defect: silent, for: 40m}}}
  - {wait: 1h}
expect: {total: {removed: 0}}
