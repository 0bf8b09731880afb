version: 1
name: one-bad-node-among-sound-ones
description: Ten nodes work and one is born cordoned. Another workload's burst should not wait five minutes for it.
aws: {groups: {g: {max: 100, desired: 10}}}
objects:
  - {kind: Deployment, metadata: {name: web}, spec: {replicas: 10, template: {spec: {containers: [{resources: {requests: {cpu: 1500m}}}]}}}}
  - {kind: Deployment, metadata: {name: api}, spec: {replicas: 0, template: {spec: {containers: [{resources: {requests: {cpu: 1500m}}}]}}}}
timeline:
  - fault: {badBoots: {count: 1, defect: cordoned}}
  - scale: {web: 11}
  - wait: 90s
  - scale: {api: 30}
  - until: {pods: {api: {running: 30}}}
    within: 3m
expect: {groups: {g: {bought: 32}}}
variants:
  new-workload:
    description: No node runs a pod like the one that the bad node was added for.
    objects:
      - {kind: Deployment, metadata: {name: job}, spec: {replicas: 0, template: {spec: {containers: [{resources: {requests: {cpu: 1400m}}}]}}}}
    timeline:
      - fault: {badBoots: {count: 1, defect: cordoned}}
      - scale: {job: 1}
      - wait: 90s
      - scale: {api: 30}
      - until: {pods: {api: {running: 30}}}
        within: 3m
