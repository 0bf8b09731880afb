version: 1
name: rollout-beside-a-spare-node
description: >
  New pods wait for the room that old ones are about to free. They do not each take the spare node that is on
  its way, and so have another added.
flags: ["--headroom=nodes=1,group=general"]
aws:
  groups:
    general: {desired: 8, max: 30, launchTemplate: {instanceType: m5.large}}
objects:
  - kind: Deployment
    metadata: {name: old}
    spec:
      replicas: 8
      template:
        metadata: {annotations: {sim.plimsoll.dev/shutdown-time: 20s}}
        spec: {containers: [{resources: {requests: {cpu: 1500m}}}]}
  - kind: Deployment
    metadata: {name: new}
    spec: {replicas: 0, template: {spec: {containers: [{resources: {requests: {cpu: 1500m}}}]}}}
timeline:
  - wait: 5s
  - scale: {old: 0, new: 8}
  - wait: 5m
expect:
  groups: {general: {highestDesired: 9}}
  pods: {new: {running: 8}}
