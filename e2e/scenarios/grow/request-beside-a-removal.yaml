version: 1
name: request-beside-a-removal
description: >
  A ProvisioningRequest would fit an empty node whose removal has just begun. The watch does not show the
  taint yet, and the request is not called provisioned.
flags: [--enable-provisioning-requests, --scale-down-unneeded-time=1m]
kubernetes: {watchLag: 3s}
aws:
  groups:
    general: {desired: 1}
objects:
  - kind: PodTemplate
    metadata: {name: member}
    template: {spec: {containers: [{resources: {requests: {cpu: 1500m}}}]}}
timeline:
  - at: 59s
  - apply:
      - kind: ProvisioningRequest
        metadata: {name: gang}
        spec:
          provisioningClassName: best-effort-atomic-scale-up.autoscaling.x-k8s.io
          podSets: [{podTemplateRef: {name: member}, count: 1}]
  - wait: 5m
expect:
  events: [default/gang Provisioned=True]
