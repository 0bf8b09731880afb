# Prometheus alert rules, for any job name. A series that Cluster Autoscaler has too counts only
# beside plimsoll_leader. Clusters are told apart by the label `cluster`.
groups:
  - name: plimsoll
    rules:
      - alert: PlimsollHasNoLeader
        expr: |
          max by (cluster) (plimsoll_leader) == 0
            or (max by (cluster) (max_over_time(plimsoll_leader[1d])) unless max by (cluster) (plimsoll_leader))
            or absent(max_over_time(plimsoll_leader[1d]))
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No replica holds the lease, so the cluster neither grows nor shrinks.
          description: Check that the pods run, and that Cluster Autoscaler does not hold the lease.
      - alert: PlimsollUnhealthy
        expr: plimsoll_healthy == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.pod }} fails its health check."
          description: The body of /health-check names the cause, such as a missing permission.
      - alert: PlimsollClusterUnsafeToScale
        expr: cluster_autoscaler_cluster_safe_to_autoscale == 0 and on (cluster, job, instance) plimsoll_leader
        for: 15m
        labels: {severity: critical}
        annotations:
          summary: Too many nodes are unready, so scaling is paused.
          description: Find out why with `kubectl get nodes`.
      - alert: PlimsollPodsStuck
        expr: plimsoll_stuck_pods > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} pending pods have no node coming."
          description: "`plimsoll explain pod NAME` and the pod's events give the reason."
      - alert: PlimsollDemandUnfilled
        expr: plimsoll_unfilled_demand > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: The cloud has not delivered {{ $value }} of what {{ $labels.node_group }} asked for.
          description: The group's scaling activities say why. Usually it is capacity or a quota.
      - alert: PlimsollInstancesNeverRegister
        expr: increase(cluster_autoscaler_old_unregistered_nodes_removed_count[1h]) > 1 and on (cluster, job, instance) plimsoll_leader
        labels: {severity: warning}
        annotations:
          summary: Instances launch and never join the cluster.
          description: "`plimsoll doctor` names the group. Check its launch template and the kubelet's log."
      - alert: PlimsollInstancesLeftRunning
        expr: plimsoll_problems{code=~"group-never-joined|unmatched-node|shared-instance"} > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Instances cannot be matched to nodes, and are left running ({{ $labels.code }}).
          description: The log names the group and the fix.
      - alert: PlimsollZoneBalanceKeepsNodes
        expr: plimsoll_problems{code="zone-balance-keeps-nodes"} > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: Empty nodes stay so that AZRebalance does not terminate busy ones.
          description: "`plimsoll doctor` names the group and the cost. Suspend AZRebalance there."
      - alert: PlimsollReplacementHeld
        expr: plimsoll_problems{code="replacement-held"} > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: Nodes are due for replacement, and it has stopped or slowed down.
          description: "`plimsoll doctor` names the group and the cause."
      - alert: PlimsollScaleUpsFailing
        expr: sum by (cluster, reason) (increase(cluster_autoscaler_failed_scale_ups_total[30m]) and on (cluster, job, instance) plimsoll_leader) > 2
        labels: {severity: warning}
        annotations:
          summary: Scale-ups keep failing ({{ $labels.reason }}).
          description: The status ConfigMap shows which groups are backed off.
      - alert: PlimsollAwsCallsFailing
        expr: |
          sum by (cluster) (rate(cluster_autoscaler_aws_request_duration_seconds_count{status!="success"}[10m]) and on (cluster, job, instance) plimsoll_leader)
            / sum by (cluster) (rate(cluster_autoscaler_aws_request_duration_seconds_count[10m])) > 0.5
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Most calls to AWS fail.
          description: The `status` label holds AWS's error code.
      - alert: PlimsollPredictionMissed
        expr: increase(plimsoll_prediction_misses_total[1h]) > 0
        labels: {severity: info}
        annotations:
          summary: A new node of {{ $labels.node_group }} was not as predicted.
          description: Check the group's node-template tags with `plimsoll doctor`.
