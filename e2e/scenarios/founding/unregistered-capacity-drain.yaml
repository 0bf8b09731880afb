version: 1
name: unregistered-capacity-drain
description: >
  New instances of a busy group never join the cluster, and stay listed for a while after they are
  terminated. Each must be ended once, by name, and no healthy node may be lost. The group recovers
  by itself once its instances join again.
rigs: [virtual, local, kind]
emulator: true

flags:
  - --scan-interval=2s
  - --max-node-provision-time=20s
  - --initial-node-group-backoff-duration=10s
  - --max-node-group-backoff-duration=20s

aws:
  timing: {reaction: 1s, pending: 1s, boot: 5s, terminating: 20s, launchRetry: 10s}
  groups:
    workers:
      min: 3
      max: 80
      desired: 19
      zones: [eu-central-1a, eu-central-1b, eu-central-1c]
      terminationPolicy: OldestInstance

objects:
  - kind: Deployment
    metadata: {name: app}
    spec:
      replicas: 19
      template:
        spec:
          containers: [{resources: {requests: {cpu: 1500m, memory: 4Gi}}}]

timeline:
  - until: {pods: {app: {running: 19}}}
    within: 1m
  - cloud: {neverRegister: {group: workers}}
  - scale: {app: 23}
  - until: {groups: {workers: {removed: 4..}}, events: [fail to register]}
    within: 2m
  - hold: {pods: {app: {running: 19}}}
    for: 15s
  - cloud: {recover: {group: workers}}
  - until: {pods: {app: {running: 23}}}
    within: 3m

expect:
  groups:
    workers: {lowestDesired: 19, highestDesired: 23, endedByCloud: 0}
  pods:
    app: {lost: 0, evicted: 0}

variants:
  broken-launch-template:
    description: >
      With default timings, a new template version breaks the kubelet and a later one fixes it six
      hours on. Replacements slow down in between.
    flags: &default-timings
      - --scan-interval=10s
      - --max-node-provision-time=15m
      - --initial-node-group-backoff-duration=5m
      - --max-node-group-backoff-duration=30m
    aws:
      timing: null
    timeline: &six-hours
      - cloud: {newTemplateVersion: {group: workers, template: {node: {neverRegisters: true}}}}
      - wait: 2m
      - scale: {app: 23}
      - hold: {pods: {app: {running: 19}}}
        for: 6h
      # Four every quarter of an hour would be 96.
      - expect: {groups: {workers: {removed: 4..60}}, events: [fail to register]}
      - cloud: {newTemplateVersion: {group: workers, template: {}}}
      - until: {pods: {app: {running: 23}}}
        within: 1h

  found-unregistered:
    description: Plimsoll starts with four unregistered instances there already. That size is not lowered.
    timeline:
      - plimsoll: kill
      - cloud: {neverRegister: {group: workers}}
      - cloud: {setDesired: {group: workers, to: 23}}
      - wait: 1m
      - plimsoll: start
      - until: {groups: {workers: {removed: 4..}}}
        within: 2m
      - hold: {groups: {workers: {desired: 23}}}
        for: 5m

  another-group-fits:
    description: The pods move to another group.
    aws:
      groups: {fallback: {launchTemplate: {instanceType: m5.xlarge}}}
    flags: [--expander=priority]
    objects:
      - kind: ConfigMap
        metadata: {name: cluster-autoscaler-priority-expander, namespace: kube-system}
        data: {priorities: "{20: [workers], 10: [fallback]}"}
    timeline:
      - cloud: {neverRegister: {group: workers}}
      - scale: {app: 23}
      - until: {pods: {app: {running: 23}}}
        within: 2m
      - until: {groups: {workers: {desired: 19}}}
        within: 10m
    expect:
      groups:
        workers: {lowestDesired: 19, highestDesired: 23, endedByCloud: 0}
        fallback: {bought: 2}
      pods: {app: {lost: 0}}

  lifecycle-hook:
    description: A lifecycle hook holds terminated instances in Terminating:Wait for 30 minutes.
    flags: *default-timings
    aws:
      timing: null
      groups: {workers: {terminateHook: 30m}}
    timeline: *six-hours

  at-its-minimum:
    description: The group starts at its minimum.
    rigs: [virtual, local]
    aws:
      groups: {workers: {min: 19}}

  late-launches:
    description: Launches also fail, and some land late, one just before Plimsoll's next write.
    timeline:
      - cloud: {neverRegister: {group: workers}}
      - cloud: {noCapacity: {group: workers, afterLaunching: 1}}
      - scale: {app: 23}
      - wait: 10s
      - cloud: {lateLaunch: {group: workers, when: beforeNextWrite}}
      - wait: 1m
      - cloud: {lateLaunch: {group: workers, count: 2}}
      - hold: {pods: {app: {running: 19}}}
        for: 5m
      - cloud: {recover: {}}
      - until: {pods: {app: {running: 23}}}
        within: 5m

  another-writer:
    description: Someone else raises desired capacity just before the scale-up. It is not undone.
    timeline:
      - wait: 20s
      - cloud: {neverRegister: {group: workers}}
      - cloud: {setDesired: {group: workers, to: 25, when: beforeNextRead}}
      - scale: {app: 23}
      - until: {groups: {workers: {desired: 25}}}
        within: 10s
      - hold: {groups: {workers: {desired: 25}}, pods: {app: {running: 19}}}
        for: 3m
      - cloud: {recover: {}}
      - until: {pods: {app: {running: 23}}}
        within: 5m
    expect:
      groups: {workers: {scaleUps: 0, endedByCloud: 0}}
      pods: {app: {lost: 0}}

  minimum-counts-the-unregistered:
    description: The minimum includes the four instances that never joined, so AWS refuses any decrement.
    first:
      - cloud: {neverRegister: {group: workers}}
      - cloud: {setDesired: {group: workers, to: 23}}
      - cloud: {setLimits: {group: workers, min: 23}}
    timeline:
      - scale: {app: 23}
      - until: {groups: {workers: {removed: 4..}}}
        within: 2m
      - hold: {groups: {workers: {desired: 23}}, pods: {app: {running: 19}}}
        for: 1m
      - cloud: {recover: {}}
      - until: {pods: {app: {running: 23}}}
        within: 5m

  another-writer-adds-too-few:
    description: Someone else adds two just before the scale-up. Plimsoll adds only the other two.
    timeline:
      - wait: 20s
      - cloud: {setDesired: {group: workers, to: 21, when: beforeNextRead}}
      - scale: {app: 23}
      - until: {pods: {app: {running: 23}}}
        within: 2m
    expect:
      groups: {workers: {highestDesired: 23, bought: 2, endedByCloud: 0}}
      pods: {app: {lost: 0}}
