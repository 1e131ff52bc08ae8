# Prometheus alert rules for doorlist. docs/operations.md says what to do about each.
groups:
  - name: doorlist
    rules:
      - alert: DoorlistDown
        expr: up{job="doorlist"} == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} does not answer"

      - alert: DoorlistAuditMismatch
        # The gauge can rise and fall between two scrapes; the counter cannot.
        expr: increase(doorlist_audit_mismatches_total[15m]) > 0
        labels: {severity: critical}
        annotations:
          summary: "The audit found a wrong answer for {{ $labels.table }}{{ with $labels.shard }} (shard {{ . }}){{ end }}: some write bypasses the feed"

      - alert: DoorlistOverloaded
        expr: rate(doorlist_shed_total[5m]) > 0
        labels: {severity: critical}
        annotations:
          summary: "Lookups of {{ $labels.table }}{{ with $labels.shard }} (shard {{ . }}){{ end }} are shed: the database's budget is spent"

      - alert: DoorlistLoadsFailing
        expr: rate(doorlist_load_errors_total[5m]) > 0.05 * rate(doorlist_load_duration_seconds_count[5m])
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "Over 5% of the queries on {{ $labels.table }}{{ with $labels.shard }} (shard {{ . }}){{ end }} fail"

      - alert: DoorlistOpen
        expr: doorlist_alert{alert="open"} == 1
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "The guard of {{ $labels.table }}{{ with $labels.shard }} (shard {{ . }}){{ end }} is open: absent keys reach the database"

      - alert: DoorlistNoSecondReader
        # Every process reports it, so one alert stands for all of a job's.
        expr: max by (job) (doorlist_alert{alert="no_second_reader"}) == 1
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "The fleet {{ $labels.job }} has fewer than two readers: with none, absent keys reach the database"

      - alert: DoorlistStillBuilding
        expr: doorlist_state{state="building"} == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The filter of {{ $labels.table }}{{ with $labels.shard }} (shard {{ . }}){{ end }} is not built after 15 minutes"

      - alert: DoorlistFalsePositives
        expr: doorlist_alert{alert="false_positives"} == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Over 1% of absent keys pass the filter of {{ $labels.table }}{{ with $labels.shard }} (shard {{ . }}){{ end }}"
