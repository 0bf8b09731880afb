# kubeadm probes paths that etcd 3.4 does not have.
spec:
  containers:
    - name: etcd
      livenessProbe: null
      readinessProbe: null
      startupProbe: null
