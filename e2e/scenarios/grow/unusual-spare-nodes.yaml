version: 1
name: unusual-spare-nodes
description: Every GPU is split into MIG slices, so no node lists a whole one. The spares are sound and should stay.
flags: ["--headroom=nodes=2,group=g"]
aws:
  groups:
    g:
      desired: 2
      launchTemplate:
        instanceType: p4d.24xlarge
        node:
          capacity: {nvidia.com/gpu: 0, nvidia.com/mig-3g.20gb: 16}
          allocatable: {nvidia.com/gpu: 0, nvidia.com/mig-3g.20gb: 16}
objects:
  - {kind: Deployment, metadata: {name: web}, spec: {replicas: 2, template: {spec: {tolerations: [{key: team, operator: Exists}], containers: [{resources: {requests: {cpu: 60}}}]}}}}
timeline: [{wait: 1h}]
expect: {groups: {g: {bought: 2, nodes: 4}}}
variants:
  status-taint:
    flags: [--status-taint=team]
    aws: {groups: {g: {launchTemplate: {instanceType: m5.16xlarge, node: {taints: ["team=a:NoSchedule"]}}}}}
  one-node-untainted:
    aws: {groups: {g: {launchTemplate: {instanceType: m5.16xlarge, node: {taints: ["team=a:NoSchedule"]}}}}}
    timeline: [{wait: 20m}, {patch: {Node/g-1: {spec: {taints: []}}}}, {wait: 1h}]
