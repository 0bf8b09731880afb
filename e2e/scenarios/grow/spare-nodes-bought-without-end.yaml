version: 1
name: spare-nodes-bought-without-end
description: Every new node is cordoned. Spare nodes must have the same brakes as nodes for pods.
flags: ["--headroom=nodes=2,group=g"]
aws: {groups: {g: {max: 100}}}
timeline:
  - fault: {badBoots: {defect: cordoned}}
  - wait: 4h
expect: {total: {bought: ..20}}
variants:
  never-ready:
    description: Each retry should be one node, not all eight.
    flags: ["--headroom=nodes=8,group=g"]
    timeline: [{fault: {badBoots: {defect: notReady}}}, {wait: 4h}]
  room-for-pods:
    flags: ["--headroom=pods=2,cpu=1500m"]
  restarted:
    flags: ["--headroom=nodes=8,group=g"]
    timeline: [{fault: {badBoots: {defect: cordoned}}}, {wait: 30m}, {plimsoll: restart}, {wait: 5m}]
    expect: {total: {bought: ..13}}
