version: 1
name: group-moved-to-another-cluster
description: A fixed-size group is rolled onto a template that joins the next cluster, and keeps its tags.
aws: {groups: {ours: {min: 1, max: 5}, moved: {min: 12, max: 12}}}
timeline:
  - wait: 5m
  - cloud: {newTemplateVersion: {group: moved, template: {node: {neverRegisters: true}}}}
  - cloud: {instanceRefresh: {group: moved, warmup: 1m}}
  - wait: 24h
expect: {groups: {moved: {removed: ..3}}}
