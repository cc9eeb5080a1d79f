# promtool test rules deploy/prometheus/rules.test.yml
#
# Each case asks for ALERTS, and so checks that no other alert fires with the one that it expects.
rule_files:
  - rules/recording.yml
  - rules/alerts.yml
evaluation_interval: 1m
group_eval_order: [clustknn-figures, clustknn-alerts]

tests:
  - name: a service is down when its last replica fails or vanishes
    interval: 1m
    input_series:
      - { series: 'up{job="clustknn-consumer", instance="a"}', values: 1x4 0x20 }
      - { series: 'up{job="clustknn-consumer", instance="b"}', values: 1x19 0x5 }
      - { series: 'up{job="clustknn-recluster", instance="a"}', values: 1x19 stale }
      - { series: 'up{job="clustknn-scorer", instance="a"}', values: 1x2 0 1x20 }
      - { series: 'up{job="other", instance="a"}', values: 0x25 }
    promql_expr_test:
      - expr: &firing_with_services count without (alertstate, severity) (ALERTS{alertstate="firing"})
        eval_time: 4m
      - expr: *firing_with_services
        eval_time: 16m
        exp_samples:
          - { labels: '{alertname="ClustknnReplicaDown", job="clustknn-consumer", instance="a"}', value: 1 }
      - expr: *firing_with_services
        eval_time: 23m
        exp_samples:
          - { labels: '{alertname="ClustknnServiceDown", job="clustknn-consumer"}', value: 1 }
          - { labels: '{alertname="ClustknnServiceDown", job="clustknn-recluster"}', value: 1 }

  - name: one service waits for Redis
    interval: 1m
    input_series:
      - { series: 'clustknn_server_up{server="redis", instance="a"}', values: 0x3 1 0x9 }
      - { series: 'clustknn_server_up{server="redis", instance="b"}', values: 1x14 }
      - { series: 'clustknn_server_up{server="kafka", instance="a"}', values: 1x14 }
    promql_expr_test:
      - expr: &firing count without (alertstate, severity) (ALERTS{alertstate="firing", alertname!="ClustknnServiceDown"})
        eval_time: 3m
      - expr: *firing
        eval_time: 11m
        exp_samples: [{ labels: '{alertname="ClustknnServerUnreachable", server="redis"}', value: 1 }]

  - name: lag grows, then drains, and a partition that two consumers report counts once
    interval: 1m
    input_series:
      - { series: 'clustknn_consumer_lag{partition="0", instance="a"}', values: 0+1000x20 19900-100x20 }
      - { series: 'clustknn_consumer_lag{partition="1", instance="a"}', values: 7x41 }
      - { series: 'clustknn_consumer_lag{partition="1", instance="b"}', values: 7x41 }
      - { series: 'clustknn_events_total{outcome="applied", instance="a"}', values: 0+500x41 }
    promql_expr_test:
      - expr: clustknn:lag
        eval_time: 2m
        exp_samples: [{ labels: "clustknn:lag", value: 2007 }]
      - expr: *firing
        eval_time: 15m
        exp_samples: [{ labels: '{alertname="ClustknnLagGrowing"}', value: 1 }]
      - expr: *firing
        eval_time: 40m

  - name: a quiet topic is healthy, and a few events that never move are not
    interval: 1m
    input_series:
      - { series: 'clustknn_consumer_lag{partition="0"}', values: 0x19 3x10 }
      - { series: 'clustknn_events_total{outcome="applied"}', values: 50x30 }
    promql_expr_test:
      - expr: *firing
        eval_time: 19m
      - expr: *firing
        eval_time: 26m
        exp_samples: [{ labels: '{alertname="ClustknnIngestStalled"}', value: 1 }]

  - name: lists go stale, and two scorers' reports of one backlog do not add up
    interval: 1m
    input_series:
      - { series: 'clustknn_scorer_backlog_age_seconds{instance="a"}', values: 40x9 90x9 }
      - { series: 'clustknn_scorer_backlog_age_seconds{instance="b"}', values: 40x9 90x9 }
    promql_expr_test:
      - expr: *firing
        eval_time: 9m
      - expr: *firing
        eval_time: 16m
        exp_samples: [{ labels: '{alertname="ClustknnListsStale"}', value: 1 }]

  - name: an old snapshot matters only once there are changes
    interval: 1m
    input_series:
      - { series: clustknn_snapshot_age_seconds, values: 7200+60x80 }
      - { series: clustknn_log_changes, values: 0x39 5x40 }
    promql_expr_test:
      - expr: *firing
        eval_time: 39m
      - expr: *firing
        eval_time: 75m
        exp_samples: [{ labels: '{alertname="ClustknnSnapshotOld"}', value: 1 }]

  - name: accuracy falls in the fourth hour, after a backlog with bad figures that do not count
    interval: 1m
    input_series:
      - { series: 'clustknn_predictions_total{pace="live"}', values: 0+100x280 }
      - { series: 'clustknn_prediction_absolute_error_total{pace="live"}', values: 0+70x180 12700+100x99 }
      - { series: 'clustknn_likes_total{pace="live"}', values: 0+50x280 }
      - { series: 'clustknn_hits_total{pace="live", list="personal"}', values: 0+10x180 1803+3x99 }
      - { series: 'clustknn_hits_total{pace="live", list="trending"}', values: 0+5x180 912+12x99 }
      - { series: 'clustknn_predictions_total{pace="backlog"}', values: 0x100 1000+1000x79 }
      - { series: 'clustknn_prediction_absolute_error_total{pace="backlog"}', values: 0x100 2000+2000x79 }
      - { series: 'clustknn_likes_total{pace="backlog"}', values: 0x100 500+500x79 }
    promql_expr_test:
      - expr: *firing
        eval_time: 179m
      - expr: *firing
        eval_time: 255m
        exp_samples:
          - { labels: '{alertname="ClustknnErrorRising"}', value: 1 }
          - { labels: '{alertname="ClustknnHitRateFalling"}', value: 1 }

  - name: the same fall in too few samples could be chance
    interval: 1m
    input_series:
      - { series: 'clustknn_predictions_total{pace="live"}', values: 0+1x280 }
      - { series: 'clustknn_prediction_absolute_error_total{pace="live"}', values: 0+0.7x180 127+1x99 }
      - { series: 'clustknn_likes_total{pace="live"}', values: 0+0.5x280 }
      - { series: 'clustknn_hits_total{pace="live", list="personal"}', values: 0+0.1x180 18.03+0.03x99 }
    promql_expr_test:
      - expr: *firing
        eval_time: 255m

  - name: a single dead letter is noticed, even in a counter's first sample, and the alert ends
    interval: 1m
    input_series:
      - { series: 'clustknn_dead_letters_total{reason="new", instance="a"}', values: _x20 1x30 }
      - { series: 'clustknn_dead_letters_total{reason="known", instance="b"}', values: 0x19 1x30 }
      - { series: 'clustknn_dead_letters_total{reason="unseen", instance="b"}', values: 0x50 }
    promql_expr_test:
      - expr: *firing
        eval_time: 21m
        exp_samples:
          - { labels: '{alertname="ClustknnDeadLetters", reason="new"}', value: 1 }
          - { labels: '{alertname="ClustknnDeadLetters", reason="known"}', value: 1 }
      - expr: *firing
        eval_time: 45m

  - name: one Redis node fills, beside one that has no limit
    interval: 1m
    input_series:
      - { series: 'clustknn_redis_memory_bytes{node="a"}', values: 80x9 90x9 }
      - { series: 'clustknn_redis_memory_limit_bytes{node="a"}', values: 100x19 }
      - { series: 'clustknn_redis_memory_bytes{node="b"}', values: 500x19 }
      - { series: 'clustknn_redis_memory_limit_bytes{node="b"}', values: 0x19 }
    promql_expr_test:
      - expr: *firing
        eval_time: 9m
      - expr: *firing
        eval_time: 16m
        exp_samples: [{ labels: '{alertname="ClustknnRedisMemoryHigh", node="a"}', value: 1 }]

  - name: latency is taken over all lists, so a slow scorer with little work does not set the median
    interval: 1m
    input_series:
      - { series: 'clustknn_list_latency_seconds_bucket{instance="a", le="1"}', values: 0+900x5 }
      - { series: 'clustknn_list_latency_seconds_bucket{instance="a", le="11"}', values: 0+900x5 }
      - { series: 'clustknn_list_latency_seconds_bucket{instance="a", le="+Inf"}', values: 0+900x5 }
      - { series: 'clustknn_list_latency_seconds_bucket{instance="b", le="1"}', values: 0x5 }
      - { series: 'clustknn_list_latency_seconds_bucket{instance="b", le="11"}', values: 0+100x5 }
      - { series: 'clustknn_list_latency_seconds_bucket{instance="b", le="+Inf"}', values: 0+100x5 }
    promql_expr_test:
      - expr: round(1000 * clustknn:list_latency_seconds:p50_5m)
        eval_time: 5m
        exp_samples: [{ labels: "{}", value: 556 }]
      - expr: round(1000 * clustknn:list_latency_seconds:p99_5m)
        eval_time: 5m
        exp_samples: [{ labels: "{}", value: 10000 }]
