version: 1
name: foreign-group-after-a-day
description: Plimsoll stops just after growing another cluster's group. Its owner later launches three of its own.
foreign: [theirs]
aws: {groups: {ours: {min: 1, max: 1}, theirs: {max: 50}}}
objects:
  - kind: Deployment
    metadata: {name: web}
    spec:
      replicas: 1
      template:
        spec: {containers: [{resources: {requests: {cpu: 1500m}}}]}
timeline:
  - wait: 1m
  - scale: {web: 4}
  - wait: 2s
  - plimsoll: stop
  - scale: {web: 1}
  - wait: 20m
  - cloud: {setDesired: {group: theirs, to: 0}}
  - wait: 2h
  - cloud: {setDesired: {group: theirs, to: 3}}
  - wait: 24h
  - plimsoll: start
  - wait: 1h
expect: {groups: {theirs: {removed: 0, desired: 3}}}
variants:
  beside-its-owners:
    description: No restart. Beside its owner's instances, Plimsoll's one is replaced ever less often.
    timeline:
      - wait: 1m
      - scale: {web: 2}
      - wait: 2m
      - cloud: {setDesired: {group: theirs, by: 5}}
      - wait: 6h
    expect: {groups: {theirs: {removed: ..10}}}
  alone-in-the-group:
    timeline:
      - wait: 1m
      - scale: {web: 2}
      - wait: 6h2m
    expect: {groups: {theirs: {removed: ..10}}}
