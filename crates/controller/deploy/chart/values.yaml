# Groups are discovered by the tags k8s.io/cluster-autoscaler/enabled and
# k8s.io/cluster-autoscaler/<clusterName>. Leave it empty to name them in `args` instead.
clusterName: ""
awsRegion: ""

# More flags, such as --expander=least-waste or --nodes=1:10:workers.
args: []
# More environment variables, as in a container's `env`.
env: []

image:
  # No image is published: build one with `cargo xtask image`, push it, and name it here.
  repository: localhost/plimsoll
  # The chart's appVersion if empty.
  tag: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# One leads, and the other stands by with warm caches.
replicas: 2

serviceAccount:
  create: true
  # The release's name if empty.
  name: ""
  # For IAM roles for service accounts: eks.amazonaws.com/role-arn: arn:aws:iam::111122223333:role/plimsoll
  annotations: {}

rbac:
  create: true
  # For --surge-before-eviction and --set-pod-deletion-cost.
  updatePods: false
  # Keep these in step with --leader-elect-resource-name and --status-config-map-name.
  leaseName: cluster-autoscaler
  statusConfigMapName: cluster-autoscaler-status

resources:
  requests:
    cpu: 100m
    memory: 300Mi
  limits:
    memory: 300Mi

priorityClassName: system-cluster-critical
podAnnotations: {}
podLabels: {}
nodeSelector:
  kubernetes.io/os: linux
tolerations: []
# If empty, replicas prefer different nodes.
affinity: {}
volumes: []
volumeMounts: []

podDisruptionBudget:
  enabled: true

# These two need the Prometheus Operator.
serviceMonitor:
  enabled: false
  interval: 30s
  labels: {}
prometheusRule:
  enabled: false
  labels: {}

# A ConfigMap for Grafana's dashboard sidecar.
dashboard:
  enabled: false
  labels:
    grafana_dashboard: "1"
