version: 1
name: booking-stays-put
description: >
  A request is booked on a node that is there. Then a node comes for another pod, which fits nowhere
  else. The booking must not move to it, or that pod would get a second one.
flags: [--enable-provisioning-requests]
aws:
  groups:
    a-special:
      tags: {k8s.io/cluster-autoscaler/node-template/label/pool: special}
      launchTemplate: {node: {labels: {pool: special}}}
    general: {min: 1, max: 1, desired: 1}
kubernetes: {watchLag: 10ms}
objects:
  - kind: PodTemplate
    metadata: {name: worker}
    template: {spec: {containers: [{resources: {requests: {cpu: 1500m}}}]}}
  - kind: ProvisioningRequest
    metadata: {name: train}
    spec:
      provisioningClassName: best-effort-atomic-scale-up.autoscaling.x-k8s.io
      podSets: [{podTemplateRef: {name: worker}, count: 1}]
  - kind: Deployment
    metadata: {name: web}
    spec:
      replicas: 0
      template: {spec: {nodeSelector: {pool: special}, containers: [{resources: {requests: {cpu: 1500m}}}]}}
timeline:
  - until: {events: [Provisioned=True]}
    within: 1m
  - scale: {web: 1}
  - until: {pods: {web: {running: 1}}}
    within: 5m
  - wait: 2m
expect:
  groups: {a-special: {bought: 1}}
