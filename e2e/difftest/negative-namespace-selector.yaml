version: 1
about: >-
  From Kubernetes 1.34 on, a pod's own namespace selector that no labels at all would satisfy takes in
  every namespace. The same selector on a running pod means what it says.
objects:
  - {apiVersion: v1, kind: Namespace, metadata: {name: red, labels: {tone: warm}}}
  - {apiVersion: v1, kind: Node, metadata: {name: east, labels: {zone: east}}, status: {allocatable: {pods: "9"}}}
  - {apiVersion: v1, kind: Node, metadata: {name: west, labels: {zone: west}}, status: {allocatable: {pods: "9"}}}
  - apiVersion: v1
    kind: Pod
    metadata: {name: running, namespace: red}
    spec:
      nodeName: east
      containers: &containers [{name: main, image: pause}]
      affinity: &away-from-other-tones
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: zone
              labelSelector: {}
              namespaceSelector: {matchExpressions: [{key: tone, operator: NotIn, values: [warm]}]}
probes:
  - fits: [east, west]
    pod: {apiVersion: v1, kind: Pod, metadata: {name: plain, namespace: red}, spec: {containers: *containers}}
  - fits: [west]
    pod:
      apiVersion: v1
      kind: Pod
      metadata: {name: with-the-term, namespace: red}
      spec: {containers: *containers, affinity: *away-from-other-tones}
