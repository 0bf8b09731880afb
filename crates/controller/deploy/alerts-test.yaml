# `promtool test rules alerts-test.yaml`. Each test lists every alert that fires.
rule_files: [chart/files/alerts.yaml]

tests:
  - name: after a swap, a healthy leader under Cluster Autoscaler's job name sets off nothing
    interval: 1m
    input_series:
      - {series: 'plimsoll_leader{job="cluster-autoscaler", instance="a"}', values: 1x90}
      - {series: 'plimsoll_leader{job="cluster-autoscaler", instance="b"}', values: 0x90}
      - {series: 'plimsoll_healthy{job="cluster-autoscaler", instance="a"}', values: 1x90}
      - {series: 'plimsoll_stuck_pods{job="cluster-autoscaler", instance="a"}', values: 0x70 3x10 0x10}
      - {series: 'cluster_autoscaler_cluster_safe_to_autoscale{job="cluster-autoscaler", instance="a"}', values: 1x90}
    promql_expr_test:
      - expr: &firing count by (alertname, cluster) (ALERTS{alertstate="firing"})
        eval_time: 80m
        exp_samples: []

  - name: a cluster without a leader is not hidden by another's, even once its pods are gone
    interval: 1m
    input_series:
      - {series: 'plimsoll_leader{cluster="well", instance="a"}', values: 1x30}
      - {series: 'plimsoll_leader{cluster="standing-by", instance="a"}', values: 1x10 0x20}
      - {series: 'plimsoll_leader{cluster="gone", instance="a"}', values: 1x10 stale}
    promql_expr_test:
      - {expr: *firing, eval_time: 13m, exp_samples: []}
      - expr: *firing
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="PlimsollHasNoLeader", cluster="standing-by"}', value: 1}
          - {labels: '{alertname="PlimsollHasNoLeader", cluster="gone"}', value: 1}

  - name: Cluster Autoscaler's own troubles in another cluster are not Plimsoll's
    interval: 1m
    input_series:
      - {series: 'plimsoll_leader{cluster="ours", job="x", instance="a"}', values: 1x90}
      - {series: 'cluster_autoscaler_cluster_safe_to_autoscale{cluster="theirs", job="x", instance="a"}', values: 0x90}
      - {series: 'cluster_autoscaler_failed_scale_ups_total{cluster="theirs", job="x", instance="a"}', values: 0+1x90}
      - {series: 'cluster_autoscaler_old_unregistered_nodes_removed_count{cluster="theirs", job="x", instance="a"}', values: 0+1x90}
      - {series: 'cluster_autoscaler_aws_request_duration_seconds_count{cluster="theirs", job="x", instance="a", status="Throttling"}', values: 0+9x90}
    promql_expr_test:
      - {expr: *firing, eval_time: 80m, exp_samples: []}

  - name: Plimsoll was never scraped
    interval: 1m
    input_series:
      - {series: up, values: 1x10}
    promql_expr_test:
      - expr: *firing
        eval_time: 10m
        exp_samples:
          - {labels: '{alertname="PlimsollHasNoLeader"}', value: 1}

  - name: each other alert fires for its cause
    interval: 1m
    input_series:
      - {series: plimsoll_leader, values: 1x90}
      - {series: plimsoll_healthy, values: 0x90}
      - {series: plimsoll_stuck_pods, values: 2x90}
      - {series: 'plimsoll_unfilled_demand{node_group="spot"}', values: 4x90}
      - {series: 'plimsoll_prediction_misses_total{node_group="spot"}', values: 0x60 1x30}
      - {series: 'plimsoll_problems{code="unmatched-node"}', values: 1x90}
      - {series: 'plimsoll_problems{code="zone-balance-keeps-nodes"}', values: 1x90}
      - {series: 'plimsoll_problems{code="replacement-held"}', values: 1x90}
      - {series: cluster_autoscaler_cluster_safe_to_autoscale, values: 0x90}
      - {series: cluster_autoscaler_old_unregistered_nodes_removed_count, values: 0x60 2x30}
      - {series: 'cluster_autoscaler_failed_scale_ups_total{reason="timeout"}', values: 0x60 3x30}
      - {series: 'cluster_autoscaler_aws_request_duration_seconds_count{status="success"}', values: 0+1x90}
      - {series: 'cluster_autoscaler_aws_request_duration_seconds_count{status="Throttling"}', values: 0+2x90}
    promql_expr_test:
      - expr: *firing
        eval_time: 80m
        exp_samples:
          - {labels: '{alertname="PlimsollUnhealthy"}', value: 1}
          - {labels: '{alertname="PlimsollClusterUnsafeToScale"}', value: 1}
          - {labels: '{alertname="PlimsollPodsStuck"}', value: 1}
          - {labels: '{alertname="PlimsollDemandUnfilled"}', value: 1}
          - {labels: '{alertname="PlimsollInstancesNeverRegister"}', value: 1}
          - {labels: '{alertname="PlimsollInstancesLeftRunning"}', value: 1}
          - {labels: '{alertname="PlimsollZoneBalanceKeepsNodes"}', value: 1}
          - {labels: '{alertname="PlimsollReplacementHeld"}', value: 1}
          - {labels: '{alertname="PlimsollScaleUpsFailing"}', value: 1}
          - {labels: '{alertname="PlimsollAwsCallsFailing"}', value: 1}
          - {labels: '{alertname="PlimsollPredictionMissed"}', value: 1}
