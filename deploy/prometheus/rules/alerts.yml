groups:
  - name: clustknn-alerts
    rules:
      # A stopped container drops out of DNS, and so leaves no target that could be down.
      - alert: ClustknnServiceDown
        expr: |
          max by (job) (up{job=~"clustknn-.+"}) == 0
            or absent(up{job="clustknn-consumer"})
            or absent(up{job="clustknn-recluster"})
            or absent(up{job="clustknn-scorer"})
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "No {{ $labels.job }} is running."
          action: Read the end of its log, which names the cause and the way on, then start it again.

      - alert: ClustknnReplicaDown
        expr: up{job=~"clustknn-.+"} == 0 and on (job) up == 1
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "The {{ $labels.job }} at {{ $labels.instance }} is down, and the others carry its share."
          action: Read the end of its log, then start it again or take it out of the targets.

      - alert: ClustknnServerUnreachable
        expr: min by (server) (clustknn_server_up) == 0
        for: 5m # longer than a first start, which compiles before it connects
        labels: { severity: critical }
        annotations:
          summary: "A service is waiting for {{ $labels.server }}."
          action: Bring that server back. The services go on by themselves.

      - alert: ClustknnLagGrowing
        expr: clustknn:lag > 1000 and deriv(clustknn:lag[5m]) > 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: Events arrive faster than they are applied.
          action: Add consumers, up to one for each partition. If they are paused, see to the re-cluster worker.

      - alert: ClustknnIngestStalled
        expr: clustknn:lag > 0 unless on () sum(rate(clustknn_events_total[5m])) > 0
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: Events are waiting, and none is being applied.
          action: Read a consumer's log. Look for a full Redis, or for a pause until the next snapshot.

      - alert: ClustknnListsStale
        expr: max(clustknn_scorer_backlog_age_seconds) > 60
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: Changes wait more than a minute to reach the lists.
          action: Add scorers. While history is being loaded this is expected, and passes.

      # With no changes there is nothing to re-cluster, so age alone means nothing.
      - alert: ClustknnSnapshotOld
        expr: min(clustknn_snapshot_age_seconds) > 3600 and max(clustknn_log_changes) > 0
        for: 30m
        labels: { severity: warning }
        annotations:
          summary: The snapshot is over an hour old, though there are changes.
          action: Read the worker's log, and check its memory. `clustknn recluster --once` builds one now.

      # Both accuracy alerts compare the last hour with the day before it, and only where the hour holds
      # enough samples for the difference to be about three standard errors.
      - alert: ClustknnErrorRising
        expr: |
          sum_over_time(clustknn:absolute_error:rate5m[1h]) / sum_over_time(clustknn:predictions:rate5m[1h])
            > 1.15 * sum_over_time(clustknn:absolute_error:rate5m[1d] offset 1h)
                   / sum_over_time(clustknn:predictions:rate5m[1d] offset 1h)
          and 3600 * avg_over_time(clustknn:predictions:rate5m[1h]) > 300
        for: 30m
        labels: { severity: warning }
        annotations:
          summary: The mean absolute error is 15% above that of the day before.
          action: Check whether a producer changed its scale or its ids, then run `clustknn verify`.

      - alert: ClustknnHitRateFalling
        expr: |
          sum(sum_over_time(list:clustknn_hits:rate5m{list="personal"}[1h])) / sum_over_time(clustknn:likes:rate5m[1h])
            < 0.7 * sum(sum_over_time(list:clustknn_hits:rate5m{list="personal"}[1d] offset 1h))
                  / sum_over_time(clustknn:likes:rate5m[1d] offset 1h)
          and 3600 * avg_over_time(clustknn:likes:rate5m[1h])
                * sum(sum_over_time(list:clustknn_hits:rate5m{list="personal"}[1d] offset 1h))
                / sum_over_time(clustknn:likes:rate5m[1d] offset 1h) > 100
        for: 30m
        labels: { severity: warning }
        annotations:
          summary: The hit rate is 30% below that of the day before.
          action: If trending's fell too, the traffic or the catalogue changed. If not, run `clustknn verify`.

      # increase() cannot see what a counter held at its first scrape, so a new series counts whole.
      - alert: ClustknnDeadLetters
        expr: |
          sum by (reason) (
            (clustknn_dead_letters_total unless clustknn_dead_letters_total offset 15m)
              or increase(clustknn_dead_letters_total[15m])
          ) > 0
        labels: { severity: warning }
        annotations:
          summary: "Messages were refused: {{ $labels.reason }}."
          action: List them with `clustknn dead-letters`, mend the producer, and send them again.

      - alert: ClustknnRedisMemoryHigh
        expr: node:clustknn_redis_memory:ratio > 0.85
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "Redis at {{ $labels.node }} has used over 85% of its maxmemory."
          action: Raise maxmemory or add a node. At the limit, events wait in Kafka. Never turn eviction on.
