version: 1
name: nearly-all-nodes-cut-off
description: Eleven of twelve nodes lose the control plane for 45 minutes. Two are empty. All must stay.
aws: {groups: {system: {min: 1, max: 1}, workers: {desired: 11, max: 40}}}
objects:
  - kind: StatefulSet
    metadata: {name: db}
    spec:
      replicas: 10
      template:
        metadata: {annotations: {cluster-autoscaler.kubernetes.io/safe-to-evict: "false"}}
        spec: {containers: [{resources: {requests: {cpu: 1500m}}}]}
timeline:
  - wait: 5m
  - fault: {hurtNodes: {group: workers, defect: silent, for: 45m}}
  - wait: 50m
expect: {pods: {db: {lost: 0}}, total: {removed: 0}}
variants:
  none-empty:
    objects: [{kind: StatefulSet, metadata: {name: db}, spec: {replicas: 12}}]
  control-plane-nodes:
    description: Every node of every group is cut off. Three Ready control-plane nodes are no sign that the network works.
    aws: {groups: {system: null, workers: {desired: 20}}}
    objects:
      - {kind: StatefulSet, metadata: {name: db}, spec: {replicas: 20}}
      - kind: Node
        metadata: {name: cp-1, labels: {node-role.kubernetes.io/control-plane: ""}}
        spec: {taints: [{key: node-role.kubernetes.io/control-plane, effect: NoSchedule}]}
        status: {capacity: {cpu: "2", memory: 7Gi, pods: "29"}}
      - kind: Node
        metadata: {name: cp-2, labels: {node-role.kubernetes.io/control-plane: ""}}
        spec: {taints: [{key: node-role.kubernetes.io/control-plane, effect: NoSchedule}]}
        status: {capacity: {cpu: "2", memory: 7Gi, pods: "29"}}
      - kind: Node
        metadata: {name: cp-3, labels: {node-role.kubernetes.io/control-plane: ""}}
        spec: {taints: [{key: node-role.kubernetes.io/control-plane, effect: NoSchedule}]}
        status: {capacity: {cpu: "2", memory: 7Gi, pods: "29"}}
  restarted:
    timeline:
      - wait: 5m
      - fault: {hurtNodes: {group: workers, defect: silent, for: 45m}}
      - wait: 25m
      - plimsoll: restart
      - wait: 25m
  one-gets-through-for-a-minute:
    timeline:
      - wait: 5m
      - fault: {hurtNodes: {node: workers-1, defect: silent, for: 20m}}
      - fault: {hurtNodes: {node: workers-2, defect: silent, for: 45m}}
      - fault: {hurtNodes: {node: workers-3, defect: silent, for: 45m}}
      - fault: {hurtNodes: {node: workers-4, defect: silent, for: 45m}}
      - fault: {hurtNodes: {node: workers-5, defect: silent, for: 45m}}
      - fault: {hurtNodes: {node: workers-6, defect: silent, for: 45m}}
      - fault: {hurtNodes: {node: workers-7, defect: silent, for: 45m}}
      - fault: {hurtNodes: {node: workers-8, defect: silent, for: 45m}}
      - fault: {hurtNodes: {node: workers-9, defect: silent, for: 45m}}
      - fault: {hurtNodes: {node: workers-10, defect: silent, for: 45m}}
      - fault: {hurtNodes: {node: workers-11, defect: silent, for: 45m}}
      - wait: 21m
      - fault: {hurtNodes: {node: workers-1, defect: silent, for: 24m}}
      - wait: 29m
  repair:
    flags: [--repair-nodes]
