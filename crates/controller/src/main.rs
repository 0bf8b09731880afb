//! A Kubernetes node autoscaler that replaces Cluster Autoscaler by an image swap.

fn main() {}
