version: 1
name: foreign-group-at-minimum
description: >
  Discovery also matches a fixed-size group whose instances serve another cluster, so none ever
  shows as a Node here. Cluster Autoscaler leaves a group at its minimum alone. Nothing may be ended.
aws:
  groups:
    ours: {min: 1, max: 5}
    theirs: {min: 3, max: 3, desired: 3, launchTemplate: {node: {neverRegisters: true}}}
timeline:
  - wait: 24h
expect:
  groups: {theirs: {removed: 0}}
variants:
  two-hundred-at-once:
    description: However it comes about, a whole group of long-running instances is not terminated in one sweep.
    aws: {groups: {theirs: {min: 200, max: 200, desired: 200}}}
    timeline:
      - wait: 17m
    expect:
      groups: {theirs: {removed: ..10}}
  above-its-minimum:
    description: The group's own autoscaler resizes it, and Plimsoll restarts.
    aws: {groups: {theirs: {min: 0, max: 50, desired: 30}}}
    timeline:
      - wait: 5m
      - cloud: {setDesired: {group: theirs, to: 34}}
      - wait: 30m
      - plimsoll: restart
      - wait: 2h
    expect: {groups: {theirs: {removed: 0, desired: 34, reason: may be another cluster's}}}
  bought-in-by-mistake:
    description: Plimsoll gives back the two instances that it asked for, across a restart, and no others.
    aws: {groups: {ours: {max: 1}, theirs: {min: 0, max: 50, desired: 2}}}
    objects: &web
      - kind: Deployment
        metadata: {name: web}
        spec: {replicas: 5, template: {spec: {containers: [{resources: {requests: {cpu: 1500m}}}]}}}
    timeline:
      - until: {groups: {theirs: {desired: 4}}}
        within: 1m
      - plimsoll: kill
      - wait: 2m
      - scale: {web: 1}
      - plimsoll: start
      - wait: 5m
      - plimsoll: restart
      - wait: 2h
    expect: {groups: {theirs: {removed: 2, desired: 2, launched: 2}}}
  takes-no-share-of-the-limit:
    description: Its instances do not count towards this cluster's size.
    flags: [--max-nodes-total=10]
    aws: {groups: {theirs: {min: 20, max: 20, desired: 20}}}
    objects: *web
    timeline:
      - until: {pods: {web: {running: 5}}}
        within: 20m
  forced:
    description: The flag has them ended, five in five minutes.
    flags: [--force-delete-unregistered-nodes]
    aws: {groups: {theirs: {min: 200, max: 200, desired: 200}}}
    timeline: [{wait: 19m}, {expect: {groups: {theirs: {removed: 5}}}}, {wait: 2m}]
    expect: {groups: {theirs: {removed: 10}}}
  forced-in-four-groups:
    description: The cluster has a pace too, which a restart does not quicken.
    flags: [--force-delete-unregistered-nodes]
    aws:
      groups:
        second: &foreign {min: 9, max: 9, launchTemplate: {node: {neverRegisters: true}}}
        third: *foreign
        fourth: *foreign
    timeline: [{wait: 16m}, {plimsoll: restart}, {wait: 3m}]
    expect: {total: {removed: 10}}
  ours-after-all:
    description: A group that has had a node here is still known for ours after a restart at zero.
    timeline:
      - wait: 1m
      - cloud: {setLimits: {group: ours, min: 0}}
      - until: {groups: {ours: {instances: 0}}}
        within: 15m
      - plimsoll: restart
      - cloud: {neverRegister: {group: ours, for: 5m}}
      - cloud: {setDesired: {group: ours, to: 1}}
      - wait: 20m
    expect: {groups: {ours: {removed: 2, nodes: 1}, theirs: {removed: 0}}}
