version: 1
name: blocking-pods
description: >
  An underused node stays for as long as its pod is annotated safe-to-evict=false.

aws:
  groups:
    general: {desired: 2}

objects:
  - kind: Pod
    metadata: {name: database}
    spec:
      containers: [{resources: {requests: {cpu: 1000m}}}]
  - kind: Deployment
    metadata: {name: web}
    spec:
      replicas: 1
      template:
        metadata: {annotations: {cluster-autoscaler.kubernetes.io/safe-to-evict: "false"}}
        spec:
          containers: [{resources: {requests: {cpu: 300m}}}]

placement:
  database: {general-1: 1}
  web: {general-2: 1}

timeline:
  - wait: 2h

expect: {nodes: {general-2: {present: true, tainted: false, reason: "safe-to-evict=false"}}}

variants:
  no-controller:
    description: Nothing would recreate a bare pod.
    without: [Deployment/web]
    objects:
      - kind: Pod
        metadata: {name: web}
        spec:
          containers: [{resources: {requests: {cpu: 300m}}}]
    expect: {nodes: {general-2: {present: true, tainted: false, reason: "no controller"}}}
  no-controller-but-safe:
    description: The annotation safe-to-evict=true outweighs that.
    without: [Deployment/web]
    objects:
      - kind: Pod
        metadata: {name: web, annotations: {cluster-autoscaler.kubernetes.io/safe-to-evict: "true"}}
        spec:
          containers: [{resources: {requests: {cpu: 300m}}}]
    expect: {nodes: {general-2: {present: false}}, pods: {web: {evicted: 1}}}
  too-few-replicas:
    description: Its ReplicaSet is smaller than the flag allows.
    flags: [--min-replica-count=2]
    objects:
      - kind: Deployment
        metadata: {name: web}
        spec: {template: {metadata: {annotations: {cluster-autoscaler.kubernetes.io/safe-to-evict: null}}}}
    expect: {nodes: {general-2: {present: true, tainted: false, reason: "fewer than the minimum of 2"}}}
  on-completion:
    description: The timer runs while a job finishes, and the node goes as soon as it has.
    without: [Deployment/web]
    objects:
      - kind: Job
        metadata: {name: web}
        spec:
          parallelism: 1
          template:
            metadata: {annotations: {cluster-autoscaler.kubernetes.io/safe-to-evict: on-completion, sim.plimsoll.dev/run-time: 30m}}
            spec:
              containers: [{resources: {requests: {cpu: 300m}}}]
    timeline:
      - wait: 29m
      - expect: {nodes: {general-2: {present: true, tainted: false, reason: "is to finish first"}}}
      - wait: 2m
    expect: {nodes: {general-2: {present: false}}, pods: {web: {succeeded: 1, evicted: 0}}}
  expendable:
    description: A pod below the priority cutoff keeps nothing, even with nowhere to go.
    without: [Deployment/web]
    objects:
      - {kind: PriorityClass, metadata: {name: filler}, value: -20}
      - kind: Deployment
        metadata: {name: web}
        spec:
          replicas: 1
          template:
            spec:
              priorityClassName: filler
              containers: [{resources: {requests: {cpu: 1500m}}}]
    expect: {groups: {general: {desired: 1, scaleUps: 0}}}
  system-pod:
    description: A system pod with no disruption budget keeps its node for its first hour.
    without: [Deployment/web]
    objects:
      - kind: Deployment
        metadata: {name: dns, namespace: kube-system}
        spec:
          replicas: 0
          template:
            spec:
              containers: [{resources: {requests: {cpu: 300m}}}]
    placement: {database: {general-1: 1}}
    first:
      - patch: {Node/general-1: {spec: {unschedulable: true}}}
      - scale: {kube-system/dns: 1}
      - wait: 1s
      - patch: {Node/general-1: {spec: {unschedulable: false}}}
    timeline:
      - wait: 59m
      - expect: {nodes: {general-2: {present: true, tainted: false, reason: "system pod"}}}
      - wait: 12m
    expect: {nodes: {general-2: {present: false}}}
  system-pod-with-budget:
    description: With a disruption budget it is moved like any other.
    without: [Deployment/web]
    objects:
      - kind: Deployment
        metadata: {name: dns, namespace: kube-system}
        spec:
          replicas: 0
          template:
            spec:
              containers: [{resources: {requests: {cpu: 300m}}}]
      - kind: PodDisruptionBudget
        metadata: {name: dns, namespace: kube-system}
        spec: {maxUnavailable: 1, selector: {matchLabels: {app: dns}}}
    placement: {database: {general-1: 1}}
    first:
      - patch: {Node/general-1: {spec: {unschedulable: true}}}
      - scale: {kube-system/dns: 1}
      - wait: 1s
      - patch: {Node/general-1: {spec: {unschedulable: false}}}
    timeline: [{wait: 12m}]
    expect: {nodes: {general-2: {present: false}}, pods: {kube-system/dns: {evicted: 1}}}
  system-pod-flag-off:
    description: So it is with the flag off.
    flags: [--skip-nodes-with-system-pods=false]
    without: [Deployment/web]
    objects:
      - kind: Deployment
        metadata: {name: dns, namespace: kube-system}
        spec:
          replicas: 0
          template:
            spec:
              containers: [{resources: {requests: {cpu: 300m}}}]
    placement: {database: {general-1: 1}}
    first:
      - patch: {Node/general-1: {spec: {unschedulable: true}}}
      - scale: {kube-system/dns: 1}
      - wait: 1s
      - patch: {Node/general-1: {spec: {unschedulable: false}}}
    timeline: [{wait: 12m}]
    expect: {nodes: {general-2: {present: false}}, pods: {kube-system/dns: {evicted: 1}}}
  pinned-system-pod:
    description: Cluster Autoscaler would evict this one after an hour, whatever its annotation says.
    without: [Deployment/web]
    placement:
      database: {general-1: 1}
      kube-system/dns: {general-2: 1}
    objects:
      - kind: Deployment
        metadata: {name: dns, namespace: kube-system}
        spec:
          replicas: 1
          template:
            metadata: {annotations: {cluster-autoscaler.kubernetes.io/safe-to-evict: "false"}}
            spec:
              containers: [{resources: {requests: {cpu: 300m}}}]
