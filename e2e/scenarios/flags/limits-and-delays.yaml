version: 1
name: limits-and-delays
description: >
  With no flags, six pods that each need a node get them in one write. Each variant sets one flag.

aws:
  groups:
    general: {max: 10}

objects:
  - kind: Deployment
    metadata: {name: web}
    spec:
      replicas: 6
      template:
        spec:
          containers: [{resources: {requests: {cpu: 1500m}}}]

timeline: [{wait: 5m}]

expect: {groups: {general: {desired: 6, scaleUps: 1}}}

variants:
  max-nodes-total:
    flags: [--max-nodes-total=4]
    expect: {groups: {general: {desired: 4}}, events: [MaxNodesTotalReached]}
  cores-total:
    flags: ["--cores-total=0:7"]
    expect: {groups: {general: {desired: 3}}, pods: {web: {reason: max cluster cpu limit reached}}}
  memory-total:
    flags: ["--memory-total=0:17"]
    expect: {groups: {general: {desired: 2}}, pods: {web: {reason: max cluster memory limit reached}}}
  max-nodes-per-scaleup:
    flags: [--max-nodes-per-scaleup=2]
    expect: {groups: {general: {desired: 6, scaleUps: 3}}}
  nodes:
    description: The flag's bounds replace the group's own.
    flags: ["--nodes=0:2:general"]
    expect: {groups: {general: {desired: 2}}}
  minimum-not-enforced:
    flags: ["--nodes=8:10:general"]
  enforce-node-group-min-size:
    flags: ["--nodes=8:10:general", --enforce-node-group-min-size]
    expect: {groups: {general: {desired: 8}}}
  new-pod-scale-up-delay:
    flags: [--new-pod-scale-up-delay=2m]
    first: [{hold: {total: {bought: 0}}, for: 1m59s}]
  expendable-pods-priority-cutoff:
    flags: [--expendable-pods-priority-cutoff=1]
    expect: {total: {bought: 0}}
  scale-up-from-zero:
    flags: [--scale-up-from-zero=false]
    expect: {total: {bought: 0}}
  allowed-scheduler-names:
    flags: [--allowed-scheduler-names=batch]
    expect: {total: {bought: 0}}
  scheduler-that-never-judges:
    objects: &of-another-scheduler
      - kind: Deployment
        metadata: {name: web}
        spec: {template: {spec: {schedulerName: batch}}}
    expect: {total: {bought: 0}}
  bypassed-scheduler-names:
    flags: [--bypassed-scheduler-names=batch]
    objects: *of-another-scheduler
  delay-by-annotation:
    description: The pods ask for the delay themselves.
    objects:
      - kind: Deployment
        metadata: {name: web}
        spec: {template: {metadata: {annotations: {cluster-autoscaler.kubernetes.io/pod-scale-up-delay: 2m}}}}
    first: [{hold: {total: {bought: 0}}, for: 1m59s}]
  provision-time-by-tag:
    description: The group's tag gives up on a silent launch after two minutes, not fifteen.
    aws:
      groups:
        general:
          tags: {k8s.io/cluster-autoscaler/node-template/autoscaling-options/maxnodeprovisiontime: 2m}
    first: [{cloud: {noCapacity: {group: general, cause: silent}}}]
    expect: {events: [no instance appeared in time]}
