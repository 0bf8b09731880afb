# Groups are discovered by the tags k8s.io/cluster-autoscaler/enabled and
# k8s.io/cluster-autoscaler/<clusterName>. Leave it empty to name them in `args` instead.
clusterName: ""
awsRegion: ""

# Flags that suit any cluster. They change no decision.
defaultArgs:
  - --emit-per-nodegroup-metrics

# Adds recommendedArgs, and the permission to update pods. These save money and keep nodes current,
# and so evict pods that Cluster Autoscaler would leave alone. None needs more than iam/policy.json.
recommended: false
recommendedArgs:
  - --expander=cluster-cost
  - --consolidate
  - --let-jobs-finish
  - --surge-before-eviction
  - --replace-interrupted-nodes
  - --replace-outdated-nodes
  - --repair-nodes

# More flags, such as --nodes=1:10:workers. They come last, so --consolidate=false undoes one above.
args: []
# More environment variables, as in a container's `env`.
env: []

image:
  # A release's chart names its own image. For any other, see `cargo xtask image`.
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
  # What --enable-provisioning-requests and --capacity-buffer-pod-injection-enabled need.
  provisioningRequests: false
  capacityBuffers: false
  # The role covers only these two, and the container gets the flags that name them.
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
# It has to run before any node that it would add, so it may use those set aside for add-ons.
tolerations:
  - key: CriticalAddonsOnly
    operator: Exists
# If empty, replicas prefer different nodes and zones.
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
