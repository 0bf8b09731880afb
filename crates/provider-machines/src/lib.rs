//! Node groups that are Kubernetes objects: Cluster API and machine-controller-manager.
