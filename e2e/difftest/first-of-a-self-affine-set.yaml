version: 1
about: >-
  A pod that matches its own affinity may go to any node with the topology key, until one such pod
  runs on a node with that key.
objects:
  - {apiVersion: v1, kind: Node, metadata: {name: east, labels: {zone: east}}, status: {allocatable: {pods: "9"}}}
  - {apiVersion: v1, kind: Node, metadata: {name: west, labels: {zone: west}}, status: {allocatable: {pods: "9"}}}
  - {apiVersion: v1, kind: Node, metadata: {name: zoneless}, status: {allocatable: {pods: "9"}}}
  - apiVersion: v1
    kind: Pod
    metadata: {name: db, labels: {app: db}}
    spec: {nodeName: west, containers: &containers [{name: main, image: pause}]}
  - apiVersion: v1
    kind: Pod
    metadata: {name: cache, labels: {app: cache}}
    spec: {nodeName: zoneless, containers: *containers}
probes:
  - fits: [west]
    pod:
      apiVersion: v1
      kind: Pod
      metadata: {name: second-db, labels: {app: db}}
      spec:
        containers: *containers
        affinity:
          podAffinity:
            requiredDuringSchedulingIgnoredDuringExecution:
              - {topologyKey: zone, labelSelector: {matchLabels: {app: db}}}
  - fits: [east, west]
    pod:
      apiVersion: v1
      kind: Pod
      metadata: {name: first-cache-in-a-zone, labels: {app: cache}}
      spec: &beside-a-cache
        containers: *containers
        affinity:
          podAffinity:
            requiredDuringSchedulingIgnoredDuringExecution:
              - {topologyKey: zone, labelSelector: {matchLabels: {app: cache}}}
  - fits: []
    pod:
      apiVersion: v1
      kind: Pod
      metadata: {name: wants-a-cache, labels: {app: web}}
      spec: *beside-a-cache
