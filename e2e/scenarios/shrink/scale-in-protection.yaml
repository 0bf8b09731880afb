version: 1
name: scale-in-protection
description: >
  Scale-in protection only stops AWS from picking a victim, so by default a protected idle instance
  is removed by name, as Cluster Autoscaler would remove it.

aws:
  groups:
    general:
      instances: [{protectedFromScaleIn: true}, {}]

timeline:
  - wait: 15m

expect: {groups: {general: {desired: 0, removed: 2}}}

variants:
  honored:
    description: With the option, the instance stays until its protection is lifted.
    flags: [--honor-scale-in-protection]
    timeline:
      - wait: 30m
      - expect:
          nodes:
            general-1: {present: true, reason: protected from scale-in}
            general-2: {present: false}
      - cloud: {unprotect: {instance: general-1}}
      - wait: 15m
