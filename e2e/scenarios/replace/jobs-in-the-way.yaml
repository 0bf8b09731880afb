version: 1
name: jobs-in-the-way
description: One long Job under --let-jobs-finish holds up its own node, and no other of a roll.
flags: [--let-jobs-finish, --replace-outdated-nodes, --replace-interrupted-nodes]
aws:
  groups:
    general: {desired: 3, launchTemplate: {instanceType: m5.xlarge}}
objects:
  - kind: Deployment
    metadata: {name: web}
    spec: {replicas: 8, template: {spec: {containers: [{resources: {requests: {cpu: 1200m}}}]}}}
  - kind: Job
    metadata: {name: job}
    spec:
      template:
        metadata: {annotations: {sim.plimsoll.dev/run-time: 5h}}
        spec: {containers: [{resources: {requests: {cpu: 1200m}}}]}
placement: {job: {general-1: 1}}
timeline:
  - cloud: {newTemplateVersion: {group: general, template: {instanceType: m5.xlarge}}}
  - wait: 30m
expect:
  nodes: {general-2: {present: false}, general-3: {present: false}}
  pods: {job: {evicted: 0}}
variants:
  spot-notice-meanwhile:
    description: The node is closed and waiting when AWS gives two minutes' notice.
    timeline:
      - fault: {hurtNodes: {node: general-1, defect: {taint: "aws-node-termination-handler/rebalance-recommendation=x:NoSchedule"}}}
      - wait: 5m
      - expect: {nodes: {general-1: {cordoned: true}}, total: {evicted: 0}}
      - fault: {hurtNodes: {node: general-1, defect: {taint: "aws-node-termination-handler/spot-itn=x:NoSchedule"}}}
      - until: {total: {evicted: 3}}
        within: 10s
    expect: {total: {lost: 0}}
  new-pods-need-its-room:
    description: A node that is closed only for being underused is opened again, and none is added.
    objects:
      - {kind: Deployment, metadata: {name: web}, spec: {replicas: 0}}
      - kind: Job
        metadata: {name: job}
        spec: {parallelism: 3, template: {spec: {containers: [{resources: {requests: {cpu: 500m}}}]}}}
    placement: {job: {general-1: 1, general-2: 1, general-3: 1}}
    timeline:
      - wait: 15m
      - expect: {nodes: {general-3: {cordoned: true}}}
      - scale: {web: 6}
      - wait: 5m
    expect: {total: {scaleUps: 0, pending: 0, evicted: 0}}
