version: 1
name: managed-update
description: >
  An update of a managed node group adds nodes that stay empty until the old ones are drained.
  Plimsoll leaves them alone, and still scales up meanwhile.

flags: [--scale-down-unneeded-time=2m, --scale-down-delay-after-add=1m]

aws:
  groups:
    managed: {desired: 3, managedNodeGroup: {}}
    batch:
      tags: {k8s.io/cluster-autoscaler/node-template/label/pool: batch}
      launchTemplate: {node: {labels: {pool: batch}}}

objects:
  - kind: Deployment
    metadata: {name: web}
    spec:
      replicas: 3
      template:
        spec:
          containers: [{resources: {requests: {cpu: 1500m}}}]
  - kind: Deployment
    metadata: {name: batch}
    spec:
      replicas: 0
      template:
        spec:
          nodeSelector: {pool: batch}
          containers: [{resources: {requests: {cpu: 1500m}}}]

timeline:
  - wait: 2m
  - cloud: {newTemplateVersion: {group: managed, template: {}}}
  - cloud: {managedUpdate: {group: managed, pace: 10m}}
  - wait: 5m
  - scale: {batch: 1}
  - until: {pods: {batch: {running: 1}}}
    within: 3m
  - hold: {groups: {managed: {removed: 0}}}
    for: 20m
  - wait: 30m

expect:
  groups: {managed: {desired: 3}}
  pods: {web: {running: 3}}

variants:
  instance-refresh:
    aws: {deniedActions: []}
    timeline:
      - wait: 2m
      - cloud: {newTemplateVersion: {group: managed, template: {}}}
      - cloud: {instanceRefresh: {group: managed, warmup: 10m}}
      - hold: {groups: {managed: {removed: 0}}}
        for: 30m
      - wait: 30m

  the-updating-group-grows:
    description: The pods need more nodes than the update adds, in the group that is being updated.
    aws: {groups: {managed: {max: 30}, batch: null}}
    without: [Deployment/batch]
    timeline:
      - wait: 2m
      - cloud: {newTemplateVersion: {group: managed, template: {}}}
      - cloud: {managedUpdate: {group: managed, pace: 10m}}
      - wait: 5m
      - scale: {web: 12}
      - until: {pods: {web: {running: 12}}}
        within: 4m
    expect:
      groups: {managed: {scaleUps: 1.., removed: 0}}
