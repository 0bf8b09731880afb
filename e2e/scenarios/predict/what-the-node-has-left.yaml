version: 1
name: what-the-node-has-left
description: >
  A DaemonSet takes 600m of each node's 1930m. Pods of 700m then go one to a node, not two, and the
  first purchase from zero allows for that.

aws:
  groups:
    general: {}

objects:
  - kind: DaemonSet
    metadata: {name: agent}
    spec:
      template:
        spec:
          containers: [{resources: {requests: {cpu: 600m}}}]
  - kind: Deployment
    metadata: {name: web}
    spec:
      replicas: 4
      template:
        spec:
          containers: [{resources: {requests: {cpu: 700m}}}]

timeline: [{wait: 10m}]

expect:
  pods: {web: {running: 4}}
  total: {scaleUps: 1, bought: 4}

variants:
  too-large-beside-the-daemon:
    description: The pod would fit only a node without the DaemonSet, so nothing is bought.
    objects:
      - kind: Deployment
        metadata: {name: web}
        spec: {template: {spec: {containers: [{resources: {requests: {cpu: 1500m}}}]}}}
    expect:
      pods: {web: {pending: 4, reason: Insufficient cpu}}
      total: {scaleUps: 0}

  resource-claim:
    description: The template of their claims does not exist, so no node is added for the pods and they are told why.
    objects:
      - kind: Deployment
        metadata: {name: web}
        spec: {template: {spec: {resourceClaims: [{name: device, resourceClaimTemplateName: device}]}}}
    expect:
      pods: {web: {pending: 4, reason: resource claims}}
      total: {scaleUps: 0}

  label-from-user-data:
    description: Only the user data tells of the label that the pods select.
    aws:
      groups:
        general:
          launchTemplate:
            userData: |
              #!/bin/bash
              /etc/eks/bootstrap.sh prod --kubelet-extra-args '--node-labels=pool=web'
            node: {labels: {pool: web}}
    objects:
      - kind: Deployment
        metadata: {name: web}
        spec: {template: {spec: {nodeSelector: {pool: web}}}}
