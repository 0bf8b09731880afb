version: 1
name: zone-launches-set-off-rebalance
description: >
  With LaunchInstances allowed, one decision becomes several writes, each to one zone. The first launch in a
  zone teaches Plimsoll that zone's id. Wherever the writes stop, AZRebalance must find the zones level.
aws:
  deniedActions: []
  groups:
    general:
      max: 30
      zones: [eu-central-1a, eu-central-1b, eu-central-1c]
      instances: [{zone: eu-central-1a}]
objects:
  - kind: Deployment
    metadata: {name: db}
    spec:
      template:
        metadata: {annotations: {cluster-autoscaler.kubernetes.io/safe-to-evict: "false"}}
        spec:
          containers: [{resources: {requests: {cpu: 1500m}}}]
  - kind: Deployment
    metadata: {name: web}
    spec:
      replicas: 0
      template:
        spec:
          nodeSelector: {topology.kubernetes.io/zone: eu-central-1a}
          containers: [{resources: {requests: {cpu: 1500m}}}]
timeline:
  - wait: 2m
  - scale: {web: 3}
  - wait: 5m
expect:
  pods: {db: {lost: 0}, web: {running: 3}}
  groups: {general: {endedByCloud: 0}}
variants:
  every-zone-seen-before:
    aws: {groups: {general: {instances: [{zone: eu-central-1a}, {zone: eu-central-1b}, {zone: eu-central-1c}]}}}
    placement: {db: {general-1: 1}}
  killed-between-writes:
    aws: {timing: {call: 400ms}}
    timeline:
      - wait: 2m
      - scale: {web: 3}
      - until: {groups: {general: {scaleUps: 1}}}
        within: 10s
      - plimsoll: kill
      - wait: 3m
      - plimsoll: start
      - wait: 8m
  outage-between-writes:
    aws: {timing: {call: 400ms}}
    timeline:
      - wait: 2m
      - scale: {web: 3}
      - until: {groups: {general: {scaleUps: 2}}}
        within: 10s
      - cloud: {outage: {for: 2m}}
      - wait: 8m
  many-nodes:
    description: Pods that spread over the zones need 45 nodes, which takes two writes and not thirty.
    aws: {groups: {general: {max: 60}}}
    objects:
      - kind: Deployment
        metadata: {name: web}
        spec:
          template:
            spec:
              nodeSelector: null
              topologySpreadConstraints:
                - {maxSkew: 1, topologyKey: topology.kubernetes.io/zone, whenUnsatisfiable: DoNotSchedule, labelSelector: {matchLabels: {app: web}}}
    timeline:
      - wait: 2m
      - scale: {web: 45}
      - until: {pods: {web: {running: 45}}}
        within: 100s
      - wait: 3m
    expect:
      groups: {general: {endedByCloud: 0, scaleUps: ..3, bought: 45..47}}
  reads-hide-a-launch:
    description: Earlier demand seems unfilled, and has landed in a zone that is about to be named.
    seed: 1
    aws:
      timing: {reaction: 2s, call: 800ms}
      quirks: {randomZoneTies: true}
      groups: {general: {instances: [{zone: eu-central-1a}, {zone: eu-central-1b}, {zone: eu-central-1c}]}}
    objects: [{kind: Deployment, metadata: {name: db}, spec: {replicas: 3}}]
    timeline:
      - wait: 2m
      - cloud: {laggingReads: {lag: 14s}}
      - scale: {db: 4}
      - wait: 10s
      - scale: {web: 3}
      - wait: 5m
  demand-lands-during-the-write:
    description: Earlier demand lands after the read and before the launch, in the zone that is named.
    seed: 5
    aws:
      timing: {reaction: 4s, call: 800ms}
      quirks: {randomZoneTies: true}
      groups: {general: {instances: [{zone: eu-central-1a}, {zone: eu-central-1b}, {zone: eu-central-1c}]}}
    objects: [{kind: Deployment, metadata: {name: db}, spec: {replicas: 3}}]
    timeline:
      - wait: 2m
      - scale: {db: 4}
      - until: {groups: {general: {scaleUps: 1}}}
        within: 10s
      - scale: {web: 3}
      - wait: 5m
  later-writes-are-not-made:
    description: Earlier demand lands between the writes, so the rest are decided afresh. Those before have not missed.
    seed: 1
    aws:
      timing: {reaction: 5s, call: 800ms}
      quirks: {randomZoneTies: true}
      groups: {general: {instances: [{zone: eu-central-1a}, {zone: eu-central-1b}, {zone: eu-central-1c}]}}
    objects: [{kind: Deployment, metadata: {name: db}, spec: {replicas: 3}}]
    timeline:
      - wait: 2m
      - scale: {db: 4}
      - until: {groups: {general: {scaleUps: 1}}}
        within: 10s
      - scale: {web: 3}
      - wait: 5m
  launches-denied:
    description: The seven writes of one scale-up fail together, and the next is not put off seven times over.
    aws:
      deniedActions: ["autoscaling:LaunchInstances"]
      groups: {general: {instances: [{zone: eu-central-1a}, {zone: eu-central-1b}, {zone: eu-central-1c}]}}
    placement: {db: {general-1: 1}}
    timeline:
      - wait: 2m
      - scale: {web: 3}
      - until: {groups: {general: {scaleUps: 1..}}}
        within: 5s
      - wait: 5m
