version: 1
name: late-binding
description: >
  A pod is bound to an empty node just as it is tainted. The removal is undone, and the pod runs on.

aws:
  groups:
    general: {desired: 1}

timeline:
  - bindLate:
      after: 1s
      pod:
        kind: Pod
        metadata: {name: report}
        spec: {containers: [{resources: {requests: {cpu: 100m}}}]}
  - wait: 30m

expect:
  pods:
    report: {running: 1, lost: 0}
  nodes:
    general-1: {present: true, tainted: false, cordoned: false}
  events: [pod default/report]

variants:
  unseen-by-the-watch:
    description: The watch has not shown the pod when the node is due to end, but the fresh list does.
    kubernetes: {watchLag: 4s}
    timeline:
      - bindLate:
          after: 3s
          pod:
            kind: Pod
            metadata: {name: report}
            spec: {containers: [{resources: {requests: {cpu: 100m}}}]}
      - wait: 30m
