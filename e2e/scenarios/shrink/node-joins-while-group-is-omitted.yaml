version: 1
name: node-joins-while-group-is-omitted
description: A bought node joins without a provider ID while replies omit its group. It must not be terminated under its pod.
aws: {groups: {general: {min: 2, desired: 2}}}
objects:
  - kind: Deployment
    metadata: {name: db}
    spec:
      replicas: 2
      template:
        metadata: {annotations: {cluster-autoscaler.kubernetes.io/safe-to-evict: "false"}}
        spec: {containers: [{resources: {requests: {cpu: 1500m}}}]}
timeline:
  - wait: 5m
  - fault: {badBoots: {group: general, count: 1, defect: {providerId: missing}}}
  - scale: {db: 3}
  - {until: {groups: {general: {desired: 3}}}, within: 1m}
  - fault: {omitGroup: {group: general, for: 4m}}
  - wait: 25m
expect: {pods: {db: {lost: 0}}, total: {removed: 0}}
variants:
  outage:
    timeline:
      - wait: 5m
      - fault: {badBoots: {group: general, count: 1, defect: {providerId: missing}}}
      - scale: {db: 3}
      - {until: {groups: {general: {desired: 3}}}, within: 1m}
      - cloud: {outage: {for: 4m}}
      - wait: 25m
