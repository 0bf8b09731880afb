version: 1
name: useless-nodes-bought-without-end
description: >
  A health agent marks every new node of a group with a status taint, as their image is faulty. Two pods
  arrive half a minute apart, so their nodes land half a minute apart. Neither node helps. That must be
  noticed although another node is always on its way, and the group not be grown to its maximum.

flags: [--status-taint=example.com/unhealthy]

aws:
  groups:
    general:
      max: 100
      launchTemplate: {instanceType: m5.large, node: {taints: ["example.com/unhealthy:NoSchedule"]}}

objects:
  - kind: Deployment
    metadata: {name: shop}
    spec:
      replicas: 1
      template:
        spec:
          containers: [{resources: {requests: {cpu: 1500m}}}]

timeline:
  - wait: 30s
  - scale: {shop: 2}
  - wait: 1h

expect: {total: {bought: ..12}}

variants:
  control-nodes-land-together:
    objects: [{kind: Deployment, metadata: {name: shop}, spec: {replicas: 2}}]
  cordoned-by-its-taint:
    description: The taint is one that Kubernetes sets under pressure.
    flags: [--status-taint=example.com/other]
    aws: {groups: {general: {launchTemplate: {instanceType: m5.large, node: {taints: ["node.kubernetes.io/memory-pressure:NoSchedule"]}}}}}
    expect: {total: {bought: ..5}}
  another-group-takes-over:
    flags: [--expander=least-waste]
    aws: {groups: {spare: {launchTemplate: {instanceType: r5.large}}}}
    objects: [{kind: Deployment, metadata: {name: shop}, spec: {template: {spec: {containers: [{resources: {requests: {cpu: 1500m, memory: 5Gi}}}]}}}}]
    timeline:
      - wait: 30s
      - scale: {shop: 2}
      - until: {pods: {shop: {running: 2}}}
        within: 4m
      - wait: 1h
    expect: {groups: {general: {bought: 2, instances: 0}}}
  each-workload-is-new:
    description: What one workload's node showed holds for the next, and across a restart.
    timeline:
      - wait: 2m
      - apply: [{kind: Deployment, metadata: {name: a}, spec: {replicas: 9, template: {spec: {containers: [{resources: {requests: {cpu: 1400m}}}]}}}}]
      - wait: 2m
      - apply: [{kind: Deployment, metadata: {name: b}, spec: {replicas: 9, template: {spec: {containers: [{resources: {requests: {cpu: 1300m}}}]}}}}]
      - wait: 10m
      - plimsoll: restart
      - wait: 45m
    expect: {total: {bought: ..4}}
  fixed:
    description: The image is put right without a new template. One node shows it, and the rest follow.
    objects: [{kind: Deployment, metadata: {name: shop}, spec: {replicas: 6}}]
    timeline:
      - until: {nodes: {general-7: {present: true}}}
        within: 10m
      - expect: {total: {bought: 7}}
      - patch: {Node/general-7: {spec: {taints: []}}}
      - until: {total: {bought: 12}}
        within: 1m
    expect: {pods: {shop: {running: 1}}}
  device-never-comes:
    description: Pods keep coming during the quarter of an hour that a device is waited for.
    aws: {groups: {general: {tags: {k8s.io/cluster-autoscaler/node-template/resources/example.com/fpga: "1"}, launchTemplate: {instanceType: m5.large}}}}
    objects: [{kind: Deployment, metadata: {name: shop}, spec: {template: {spec: {containers: [{resources: {limits: {example.com/fpga: 1}}}]}}}}]
    timeline:
      - {wait: 1m}
      - scale: {shop: 2}
      - {wait: 3m}
      - scale: {shop: 6}
      - {wait: 3m}
      - scale: {shop: 20}
      - {wait: 3m}
      - scale: {shop: 40}
      - wait: 8m
      - expect: {total: {bought: 4}}
      - wait: 2h
    expect: {total: {bought: ..8}}
