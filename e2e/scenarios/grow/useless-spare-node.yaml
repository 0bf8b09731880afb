version: 1
name: useless-spare-node
description: The spare node is born under memory pressure. Six hours later there should be a spare that a pod can use.
flags: ["--headroom=nodes=1,group=g"]
aws: {groups: {g: {desired: 3}}}
objects:
  - {kind: Deployment, metadata: {name: web}, spec: {replicas: 3, template: {spec: {containers: [{resources: {requests: {cpu: 1500m}}}]}}}}
timeline:
  - fault: {badBoots: {count: 1, defect: {pressure: memory}}}
  - wait: 6h
  - scale: {web: 4}
  - until: {pods: {web: {running: 4}}}
    within: 10s
expect: {groups: {g: {bought: ..3}}}
variants:
  no-gpu:
    aws: {groups: {g: {launchTemplate: {instanceType: g4dn.xlarge}}}}
    objects: [{kind: Deployment, metadata: {name: web}, spec: {template: {spec: {containers: [{resources: {limits: {nvidia.com/gpu: 1}}}]}}}}]
    timeline: [{fault: {badBoots: {count: 1, defect: {without: nvidia.com/gpu}}}}, {wait: 6h}, {scale: {web: 4}}, {until: {pods: {web: {running: 4}}}, within: 10s}]
  cordoned:
    timeline: [{fault: {badBoots: {count: 1, defect: cordoned}}}, {wait: 6h}, {scale: {web: 4}}, {until: {pods: {web: {running: 4}}}, within: 10s}]
