rule_files: [../../deploy/alerts.yml]
tests:
  - name: every rule fires for the sick table alone, and is resolved
    interval: 1m
    input_series:
      - {series: 'up{job="doorlist",instance="sick"}', values: 0x20 1x40}
      - {series: 'doorlist_audit_mismatches_total{table="sick"}', values: 0x15 1x45}
      - {series: 'doorlist_shed_total{table="sick"}', values: 0+9x20 180x40}
      - {series: 'doorlist_load_errors_total{table="sick"}', values: 0+9x20 180x40}
      - {series: 'doorlist_load_duration_seconds_count{table="sick"}', values: 0+100x60}
      - {series: 'doorlist_alert{table="sick",alert="open"}', values: 1x20 0x40}
      - {series: 'doorlist_alert{table="sick",alert="false_positives"}', values: 1x20 0x40}
      - {series: 'doorlist_alert{job="sick",instance="a",alert="no_second_reader"}', values: 1x20 0x40}
      - {series: 'doorlist_alert{job="sick",instance="b",alert="no_second_reader"}', values: 1x20 0x40}
      - {series: 'doorlist_state{table="sick",state="building"}', values: 1x20 0x40}

      - {series: 'up{job="doorlist",instance="well"}', values: 1x60}
      - {series: 'doorlist_audit_mismatches_total{table="well"}', values: 3x60}
      - {series: 'doorlist_shed_total{table="well"}', values: 7x60}
      - {series: 'doorlist_load_errors_total{table="well"}', values: 0+1x60}
      - {series: 'doorlist_load_duration_seconds_count{table="well"}', values: 0+100x60}
      - {series: 'doorlist_alert{table="well",alert="open"}', values: 0x60}
      - {series: 'doorlist_alert{job="well",alert="no_second_reader"}', values: 0x60}
      - {series: 'doorlist_state{table="well",state="building"}', values: 0x15 1x5 0x40}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="DoorlistDown"}', value: 1}
          - {labels: '{alertname="DoorlistAuditMismatch"}', value: 1}
          - {labels: '{alertname="DoorlistOverloaded"}', value: 1}
          - {labels: '{alertname="DoorlistLoadsFailing"}', value: 1}
          - {labels: '{alertname="DoorlistOpen"}', value: 1}
          - {labels: '{alertname="DoorlistNoSecondReader"}', value: 1}
          - {labels: '{alertname="DoorlistStillBuilding"}', value: 1}
          - {labels: '{alertname="DoorlistFalsePositives"}', value: 1}
      - expr: ALERTS
        eval_time: 50m
        exp_samples: []
