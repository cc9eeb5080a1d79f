# Figures for the whole system, however many replicas run. Counters are summed before they are divided,
# so that a busy replica weighs more than an idle one. A gauge that every replica reports is taken once.
groups:
  - name: clustknn-figures
    rules:
      # For a moment in a rebalance, two consumers may report one partition.
      - record: clustknn:lag
        expr: sum(max by (partition) (clustknn_consumer_lag))

      - record: clustknn:list_latency_seconds:p50_5m
        expr: histogram_quantile(0.5, sum by (le) (rate(clustknn_list_latency_seconds_bucket[5m])))
      - record: clustknn:list_latency_seconds:p99_5m
        expr: histogram_quantile(0.99, sum by (le) (rate(clustknn_list_latency_seconds_bucket[5m])))

      # While a backlog drains, lists are not what users saw, so only pace="live" counts.
      - record: clustknn:predictions:rate5m
        expr: sum(rate(clustknn_predictions_total{pace="live"}[5m]))
      - record: clustknn:absolute_error:rate5m
        expr: sum(rate(clustknn_prediction_absolute_error_total{pace="live"}[5m]))
      - record: clustknn:squared_error:rate5m
        expr: sum(rate(clustknn_prediction_squared_error_total{pace="live"}[5m]))
      - record: clustknn:likes:rate5m
        expr: sum(rate(clustknn_likes_total{pace="live"}[5m]))
      - record: list:clustknn_hits:rate5m
        expr: sum by (list) (rate(clustknn_hits_total{pace="live"}[5m]))

      # A node with no limit has no ratio.
      - record: node:clustknn_redis_memory:ratio
        expr: max by (node) (clustknn_redis_memory_bytes / (clustknn_redis_memory_limit_bytes > 0))
