version: 1
name: unbound-pods-take-turns
description: >
  Four pods that their scheduler never binds fit the one node that may be added. They do not keep it in turn.
flags: [--bypassed-scheduler-names=batch]
aws: {groups: {general: {desired: 0, max: 1}}}
objects:
  - kind: Deployment
    metadata: {name: etl}
    spec:
      replicas: 4
      template:
        spec: {schedulerName: batch, containers: [{resources: {requests: {cpu: 1500m}}}]}
timeline:
  - until: {total: {removed: 1}}
    within: 40m
variants:
  maximum-raised:
    description: They may be a gang, so they are served in full once there is room for all.
    timeline:
      - wait: 25m
      - cloud: {setLimits: {group: general, max: 10}}
      - until: {groups: {general: {desired: 4}}}
        within: 3m
      - wait: 1h
  another-maximum-raised:
    description: That group was not full, so it held none of them back.
    aws: {groups: {general: {max: 3}, other: {desired: 0, max: 3, tags: {k8s.io/cluster-autoscaler/node-template/taint/other: "x:NoSchedule"}}}}
    timeline:
      - wait: 35m
      - cloud: {setLimits: {group: other, max: 4}}
      - wait: 2m
    expect: {total: {bought: 3}}
