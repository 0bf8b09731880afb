version: 1
name: hostname-spread
description: >
  Two hundred small pods are spread over hostnames. The estimate must hold steady while the nodes
  arrive, and not turn into a node for each pod.

aws:
  groups:
    general: {max: 250, desired: 1}

objects:
  - kind: Deployment
    metadata: {name: web}
    spec:
      replicas: 0
      template:
        spec:
          topologySpreadConstraints:
            - topologyKey: kubernetes.io/hostname
              maxSkew: 1
              whenUnsatisfiable: DoNotSchedule
              labelSelector: {matchLabels: {app: web}}
          containers: [{resources: {requests: {cpu: 150m}}}]

timeline:
  - scale: {web: 200}
  - until: {pods: {web: {running: 200}}}
    within: 10m

expect:
  # Twelve fit a node.
  groups: {general: {scaleUps: 1, desired: 17}}

variants:
  one-full-node:
    description: >
      A full node takes none of the pods and holds the smallest count at zero, so the scheduler
      really does allow one to a node. That is bought at once.
    objects:
      - kind: Pod
        metadata: {name: hog}
        spec: {containers: [{resources: {requests: {cpu: 1900m}}}]}
    expect:
      groups: {general: {scaleUps: 1, desired: 201}}
