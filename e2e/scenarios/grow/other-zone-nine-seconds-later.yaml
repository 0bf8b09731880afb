version: 1
name: other-zone-nine-seconds-later
description: >
  The first launch of a three-zone group fails and AWS's next try, nine seconds later, succeeds.
  All zones are out for the first try, and launchRetry is 9s.
flags: [--expander=priority]
aws:
  timing: {launchRetry: 9s}
  groups:
    cheap: {min: 0, max: 10, desired: 3, zones: [eu-central-1a, eu-central-1b, eu-central-1c], launchTemplate: {instanceType: m5.large, spot: true}}
    expensive: {min: 0, max: 10, launchTemplate: {instanceType: m5.large}}
objects:
  - kind: ConfigMap
    metadata: {name: cluster-autoscaler-priority-expander, namespace: kube-system}
    data: {priorities: "20: [cheap]\n10: [expensive]\n"}
  - kind: Deployment
    metadata: {name: web}
    spec:
      replicas: 3
      template:
        spec:
          containers: [{resources: {requests: {cpu: 1500m}}}]
timeline:
  - wait: 1m
  - cloud: {noCapacity: {group: cheap, for: 10s}}
  - scale: {web: 4}
  - wait: 2m
  - scale: {web: 6}
  - until: {pods: {web: {running: 6}}}
    within: 100s
expect:
  groups: {expensive: {bought: 0}}
variants:
  only-group:
    description: With nothing to fall back on, the later pods wait out a backoff although the launch succeeded.
    aws: {groups: {expensive: null}}
    expect: {pods: {web: {running: 6}}}
  twenty-seconds-later:
    aws: {timing: {launchRetry: 20s}}
  restarted-meanwhile:
    aws: {timing: {launchRetry: 20s}}
    timeline:
      - wait: 1m
      - cloud: {noCapacity: {group: cheap, for: 10s}}
      - scale: {web: 4}
      - wait: 12s
      - plimsoll: restart
      - until: {pods: {web: {running: 4}}}
        within: 2m
  zone-after-zone:
    description: Two zones are out, and AWS takes 18 seconds to move on from each.
    aws: {groups: {cheap: {desired: 1, instances: [{zone: eu-central-1c}]}}}
    objects: [{kind: Deployment, metadata: {name: web}, spec: {replicas: 1}}]
    timeline:
      - fault: {slowZoneRetry: {delay: 18s}}
      - cloud: {noCapacity: {group: cheap, zone: eu-central-1a}}
      - cloud: {noCapacity: {group: cheap, zone: eu-central-1b}}
      - scale: {web: 2}
      - until: {pods: {web: {running: 2}}}
        within: 2m
  filled-after-it-was-given-up:
    description: The backoff ends when the launch succeeds after all, also in a single zone.
    aws: {timing: {launchRetry: 1m}, groups: {expensive: null, cheap: {zones: [eu-central-1a]}}}
    expect: {pods: {web: {running: 6}}}
  no-zone-has-any:
    timeline:
      - cloud: {noCapacity: {group: cheap}}
      - scale: {web: 4}
      - until: {groups: {expensive: {bought: 1}}}
        within: 40s
    expect: {groups: {cheap: {scaleUps: 1}}}
  over-quota:
    description: No other zone can help, so nothing is waited for.
    timeline:
      - cloud: {noCapacity: {group: cheap, cause: quota}}
      - scale: {web: 4}
      - until: {groups: {expensive: {bought: 1}}}
        within: 12s
    expect: {groups: {cheap: {scaleUps: 1}}}
  balanced-only:
    description: AWS tries no other zone, so nothing is waited for.
    aws: {groups: {cheap: {balancedOnly: true}}}
    timeline:
      - cloud: {noCapacity: {group: cheap}}
      - scale: {web: 4}
      - until: {groups: {expensive: {bought: 1}}}
        within: 12s
    expect: {groups: {cheap: {scaleUps: 1}}}
