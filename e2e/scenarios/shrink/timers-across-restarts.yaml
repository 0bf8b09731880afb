version: 1
name: timers-across-restarts
description: >
  Plimsoll is killed every three minutes, and an idle node still goes after its ten.

aws:
  groups:
    general: {desired: 1}

timeline:
  - wait: 3m
  - plimsoll: restart
  - wait: 3m
  - plimsoll: restart
  - wait: 3m
  - plimsoll: restart
  - hold: {nodes: {general-1: {tainted: false}}}
    for: 55s
  - wait: 1m

expect: {groups: {general: {removed: 1}}}

variants:
  without-soft-taints:
    description: The timer does not depend on the soft taint.
    flags: [--max-bulk-soft-taint-count=0]
  used-meanwhile:
    description: A node that was needed in between starts its ten minutes again.
    objects:
      - kind: Deployment
        metadata: {name: web}
        spec:
          replicas: 0
          template:
            spec:
              containers: [{resources: {requests: {cpu: 1500m}}}]
    timeline:
      - wait: 8m
      - scale: {web: 1}
      - wait: 1m
      - scale: {web: 0}
      - plimsoll: restart
      - hold: {nodes: {general-1: {tainted: false}}}
        for: 9m50s
      - wait: 2m
