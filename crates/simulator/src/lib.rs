//! Would kube-scheduler put this pod on that node, and if not, why.
