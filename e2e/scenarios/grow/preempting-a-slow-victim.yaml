version: 1
name: preempting-a-slow-victim
description: >
  An urgent pod preempts a worker that takes two hours to stop. A new node takes about a minute, so
  one must be bought, and the urgent pod not left to wait for the worker.

aws:
  groups:
    general: {desired: 1}

objects:
  - {kind: PriorityClass, metadata: {name: urgent}, value: 1000}
  - kind: StatefulSet
    metadata: {name: worker}
    spec:
      replicas: 1
      template:
        metadata: {annotations: {sim.plimsoll.dev/shutdown-time: 2h}}
        spec:
          terminationGracePeriodSeconds: 7200
          containers: [{resources: {requests: {cpu: 1500m}}}]
  - kind: Deployment
    metadata: {name: checkout}
    spec:
      replicas: 0
      template:
        spec:
          priorityClassName: urgent
          containers: [{resources: {requests: {cpu: 1500m}}}]

# Only the node is asked for. kube-scheduler binds a nominated pod to any node that fits; the virtual one does not.
timeline:
  - wait: 1m
  - scale: {checkout: 1}
  - until: {groups: {general: {nodes: 2}}}
    within: 10m

variants:
  control-never-preempts:
    objects: [{kind: PriorityClass, metadata: {name: urgent}, preemptionPolicy: Never}]
  quick-despite-its-grace:
    description: The worker may take two hours, and takes ten seconds.
    objects: [{kind: StatefulSet, metadata: {name: worker}, spec: {template: {metadata: {annotations: {sim.plimsoll.dev/shutdown-time: 10s}}}}}]
    timeline:
      - wait: 1m
      - scale: {checkout: 1}
      - until: {pods: {checkout: {running: 1, onlyOn: [general-1]}}}
        within: 20s
      - wait: 10m
    expect: {total: {bought: 1}}
  bought-once:
    timeline:
      - wait: 1m
      - scale: {checkout: 1}
      - wait: 20m
      - plimsoll: restart
      - wait: 90m
    expect: {total: {bought: 1}}
  room-under-an-expendable-pod:
    description: >
      Another node holds only an expendable pod. The scheduler preempts nobody else while the worker
      stops, so that room is of no use.
    aws: {groups: {general: {desired: 2}}}
    objects:
      - {kind: PriorityClass, metadata: {name: spare}, value: -100}
      - kind: Deployment
        metadata: {name: filler}
        spec: {replicas: 0, template: {spec: {priorityClassName: spare, containers: [{resources: {requests: {cpu: 1500m}}}]}}}
    placement: {worker: {general-1: 1}}
    timeline:
      - patch: {Node/general-2: {spec: {unschedulable: true}}}
      - scale: {checkout: 1}
      - wait: 5s
      - patch: {Node/general-2: {spec: {taints: [{key: for-filler, effect: NoSchedule}], unschedulable: false}}}
      - patch: {Deployment/filler: {spec: {replicas: 1, template: {spec: {tolerations: [{key: for-filler, operator: Exists}]}}}}}
      - wait: 5s
      - patch: {Node/general-2: {spec: {taints: []}}}
      - until: {pods: {checkout: {running: 1}}}
        within: 4m
