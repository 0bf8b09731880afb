version: 1
name: lingering-termination
description: >
  An unregistered instance stays listed for half an hour after it is terminated, and reads lag. It
  is terminated once, and the next scale-up starts from the live size.

aws:
  groups:
    general: {desired: 5, terminateHook: 30m, terminationPolicy: OldestInstance}

objects:
  - kind: Deployment
    metadata: {name: web}
    spec:
      replicas: 5
      template:
        spec:
          containers: [{resources: {requests: {cpu: 1500m}}}]

timeline:
  - cloud: {laggingReads: {lag: 20s}}
  - cloud: {neverRegister: {group: general, for: 2m}}
  - scale: {web: 6}
  - until: {pods: {web: {running: 6}}}
    within: 30m
  - wait: 10m
  - scale: {web: 8}
  - until: {pods: {web: {running: 8}}}
    within: 10m

expect:
  groups: {general: {lowestDesired: 5, desired: 8, removed: 1, endedByCloud: 0}}
  total: {calls: {TerminateInstanceInAutoScalingGroup: 1}}

variants:
  killed-after-terminating:
    timeline:
      - cloud: {neverRegister: {group: general, for: 2m}}
      - scale: {web: 6}
      - until: {groups: {general: {removed: 1}}}
        within: 30m
      - plimsoll: restart
      - wait: 10m
      - scale: {web: 8}
      - until: {pods: {web: {running: 8}}}
        within: 30m
