version: 1
name: declared-devices
description: Tags declare the devices of a driver that Plimsoll knows nothing of, so its group grows from zero.
flags: [--scale-down-unneeded-time=2m, --scale-down-delay-after-add=1m]
aws:
  groups:
    general: {min: 1, desired: 1}
    cards:
      tags:
        plimsoll.io/devices/fpga.example.com: "2"
        plimsoll.io/devices/fpga.example.com/attribute/lanes: "int:16"
      launchTemplate: {instanceType: m5.xlarge}
draDrivers:
  - {group: cards, driver: fpga.example.com, count: 2, after: 20s, device: {attributes: {lanes: {int: 16}}}}
objects:
  - kind: DeviceClass
    metadata: {name: fpga}
    spec: {selectors: [{cel: {expression: "device.driver == 'fpga.example.com'"}}]}
  - kind: ResourceClaimTemplate
    metadata: {name: one-card}
    spec:
      spec:
        devices:
          requests:
            - name: device
              exactly:
                deviceClassName: fpga
                selectors: [{cel: {expression: "device.attributes['fpga.example.com'].lanes >= 8"}}]
  - kind: Deployment
    metadata: {name: encode}
    spec:
      replicas: 5
      template:
        spec:
          resourceClaims: [{name: device, resourceClaimTemplateName: one-card}]
          containers: [{resources: {requests: {cpu: 100m}, claims: [{name: device}]}}]
timeline:
  - until: {pods: {encode: {running: 5}}}
    within: 5m
  - wait: 30m
expect: {groups: {cards: {scaleUps: 1, bought: 3, desired: 3}}, total: {evicted: 0}}
variants:
  learned-from-a-node:
    description: Without tags, what the one node published is kept past its removal and a restart.
    aws:
      groups:
        cards:
          desired: 1
          tags: {plimsoll.io/devices/fpga.example.com: null, plimsoll.io/devices/fpga.example.com/attribute/lanes: null}
    objects: [{kind: Deployment, metadata: {name: encode}, spec: {replicas: 0}}]
    first:
      - until: {groups: {cards: {desired: 0, instances: 0}}}
        within: 30m
      - wait: 5m
      - plimsoll: restart
      - wait: 1m
      - scale: {encode: 5}
