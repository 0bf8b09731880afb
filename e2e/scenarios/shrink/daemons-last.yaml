version: 1
name: daemons-last
description: >
  An application takes two minutes to shut down and needs the node's DNS meanwhile. The DaemonSet pod
  is evicted only after it has gone.

aws:
  groups:
    general: {desired: 2}

objects:
  - kind: Pod
    metadata: {name: database}
    spec:
      containers: [{resources: {requests: {cpu: 1000m}}}]
  - kind: DaemonSet
    metadata: {name: dns}
    spec:
      template:
        spec:
          containers: [{resources: {requests: {cpu: 50m}}}]
  - kind: Deployment
    metadata: {name: web}
    spec:
      replicas: 1
      template:
        metadata: {annotations: {sim.plimsoll.dev/shutdown-time: 2m}}
        spec:
          terminationGracePeriodSeconds: 300
          containers: [{resources: {requests: {cpu: 300m}}}]

placement:
  database: {general-1: 1}
  web: {general-2: 1}

timeline:
  - until: {pods: {web: {evicted: 1}}}
    within: 11m
  - hold: {pods: {dns: {evicted: 0}}, nodes: {general-2: {present: true}}}
    for: 1m55s
  - until: {nodes: {general-2: {present: false}}}
    within: 30s

expect: {pods: {dns: {evicted: 1}, web: {running: 1, lost: 0}}}

variants:
  left-running:
    description: DaemonSet pods can be left to end with the node.
    flags: [--daemonset-eviction-for-occupied-nodes=false]
    expect: {pods: {dns: {evicted: 0}}}
  opted-in:
    description: A pod's annotation outweighs the flag.
    flags: [--daemonset-eviction-for-occupied-nodes=false]
    objects:
      - kind: DaemonSet
        metadata: {name: dns}
        spec: {template: {metadata: {annotations: {cluster-autoscaler.kubernetes.io/enable-ds-eviction: "true"}}}}
  empty-node:
    description: On an empty node they are not evicted.
    timeline: [{scale: {web: 0}}, {wait: 15m}]
    expect: {pods: {dns: {evicted: 0}}, nodes: {general-2: {present: false}}}
  empty-node-evicted:
    description: Unless the flag for empty nodes says so.
    flags: [--daemonset-eviction-for-empty-nodes]
    timeline: [{scale: {web: 0}}, {wait: 15m}]
    expect: {pods: {dns: {evicted: 1}}, nodes: {general-2: {present: false}}}
  grace-capped:
    description: The flag cuts the pod's grace period short.
    flags: [--max-graceful-termination-sec=20]
    timeline:
      - until: {pods: {web: {evicted: 1}}}
        within: 11m
      - until: {nodes: {general-2: {present: false}}}
        within: 30s
  priority-bands:
    description: A higher band is evicted only once the lower has gone.
    flags: ["--drain-priority-config=0:300,1000:30"]
    objects:
      - {kind: PriorityClass, metadata: {name: high}, value: 1000}
      - kind: Deployment
        metadata: {name: proxy}
        spec:
          replicas: 1
          template:
            spec:
              priorityClassName: high
              containers: [{resources: {requests: {cpu: 100m}}}]
    placement:
      database: {general-1: 1}
      web: {general-2: 1}
      proxy: {general-2: 1}
    timeline:
      - until: {pods: {web: {evicted: 1}}}
        within: 11m
      - hold: {pods: {proxy: {evicted: 0}}}
        for: 1m55s
      - until: {pods: {proxy: {evicted: 1}}, nodes: {general-2: {present: false}}}
        within: 30s
