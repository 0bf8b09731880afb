version: 1
name: balance-empty-groups
description: >
  Four identical groups, one to a zone, of which three are at zero. A real node shows less memory
  than is advertised, and that must not make its group win every time.

flags: [--balance-similar-node-groups, --expander=least-waste]

aws:
  region: us-east-1
  zones: [us-east-1a, us-east-1b, us-east-1c, us-east-1d]
  groups:
    zone-a: {zones: [us-east-1a], desired: 1}
    zone-b: {zones: [us-east-1b]}
    zone-c: {zones: [us-east-1c]}
    zone-d: {zones: [us-east-1d]}

objects:
  - kind: Deployment
    metadata: {name: web}
    spec:
      replicas: 1
      template:
        spec:
          containers: [{resources: {requests: {cpu: 1500m, memory: 4Gi}}}]

timeline:
  - wait: 2m
  - scale: {web: 8}
  - until: {pods: {web: {running: 8}}}
    within: 5m

expect:
  groups: {zone-a: {desired: 2}, zone-b: {desired: 2}, zone-c: {desired: 2}, zone-d: {desired: 2}}

variants:
  one-pod-at-a-time:
    timeline:
      - wait: 2m
      - scale: {web: 2}
      - wait: 3m
      - scale: {web: 3}
      - wait: 3m
      - scale: {web: 4}
      - wait: 3m
    expect:
      groups: {zone-a: {desired: 1}, zone-b: {desired: 1}, zone-c: {desired: 1}, zone-d: {desired: 1}}

  managed-groups:
    description: EKS labels each node with its image, and one group is on an older release.
    aws:
      images: {ami-older: {}}
      groups:
        zone-a: {managedNodeGroup: {}}
        zone-b: {managedNodeGroup: {}}
        zone-c: {managedNodeGroup: {}}
        zone-d: {managedNodeGroup: {}, launchTemplate: {image: ami-older}}
