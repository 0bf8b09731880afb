version: 1
name: restart-while-daemon-stops
description: A new leader waits for the DaemonSet pod that the last one evicted.
flags: [--scale-down-unneeded-time=1m, --daemonset-eviction-for-empty-nodes=true]
aws: {groups: {general: {desired: 1}}}
objects:
  - kind: DaemonSet
    metadata: {name: logs}
    spec:
      template:
        metadata: {annotations: {sim.plimsoll.dev/shutdown-time: 4m}}
        spec: {terminationGracePeriodSeconds: 300, containers: [{resources: {requests: {cpu: 100m}}}]}
timeline:
  - {until: {pods: {logs: {evicted: 1}}}, within: 5m}
  - plimsoll: stop
  - plimsoll: start
  - {hold: {total: {removed: 0}}, for: 3m30s}
variants:
  no-restart:
    timeline:
      - {until: {pods: {logs: {evicted: 1}}}, within: 5m}
      - {hold: {total: {removed: 0}}, for: 3m30s}
expect: {total: {removed: 0}}
