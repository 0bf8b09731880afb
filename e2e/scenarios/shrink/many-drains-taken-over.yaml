version: 1
name: many-drains-taken-over
description: Six nodes bear Cluster Autoscaler's taint. The limits on parallelism hold for them too.
flags: [--max-drain-parallelism=1, --max-scale-down-parallelism=2]
aws: {groups: {general: {desired: 12, max: 20}}}
objects:
  - kind: Deployment
    metadata: {name: web}
    spec:
      replicas: 12
      template:
        metadata: {annotations: {sim.plimsoll.dev/shutdown-time: 25s}}
        spec: {containers: [{resources: {requests: {cpu: 600m}}}]}
placement: {web: {general-1: 1, general-2: 1, general-3: 1, general-4: 1, general-5: 1, general-6: 1, general-7: 1, general-8: 1, general-9: 1, general-10: 1, general-11: 1, general-12: 1}}
timeline:
  - plimsoll: stop
  - patch:
      Node/general-1: {spec: {unschedulable: true, taints: [{key: ToBeDeletedByClusterAutoscaler, value: "1700000000", effect: NoSchedule}]}}
      Node/general-2: {spec: {unschedulable: true, taints: [{key: ToBeDeletedByClusterAutoscaler, value: "1700000000", effect: NoSchedule}]}}
      Node/general-3: {spec: {unschedulable: true, taints: [{key: ToBeDeletedByClusterAutoscaler, value: "1700000000", effect: NoSchedule}]}}
      Node/general-4: {spec: {unschedulable: true, taints: [{key: ToBeDeletedByClusterAutoscaler, value: "1700000000", effect: NoSchedule}]}}
      Node/general-5: {spec: {unschedulable: true, taints: [{key: ToBeDeletedByClusterAutoscaler, value: "1700000000", effect: NoSchedule}]}}
      Node/general-6: {spec: {unschedulable: true, taints: [{key: ToBeDeletedByClusterAutoscaler, value: "1700000000", effect: NoSchedule}]}}
  - plimsoll: start
  - wait: 20s
expect: {pods: {web: {evicted: ..1}}}
