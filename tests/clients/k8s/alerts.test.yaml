# A healthy server for an hour, and then one on which everything is wrong.
rule_files: [rules.json]
evaluation_interval: 1m
tests:
  - interval: 1h
    input_series:
      - { series: 'allot_ready{job="other"}', values: 1 }
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 3m
        exp_samples: [{ labels: '{alertname="AllotDown"}', value: 1 }]
  - interval: 1m
    input_series:
      - { series: 'allot_ready{job="allot"}', values: 1x60 0x400 }
      - { series: 'allot_lease_held{job="allot"}', values: 1x60 0x400 }
      - { series: 'allot_http_requests_total{job="allot", listener="site"}', values: 0+1000x461 }
      - { series: 'allot_errors_total{job="allot", code="BAD_INPUT"}', values: 0+500x461 }
      - { series: 'allot_errors_total{job="allot", code="UNAVAILABLE"}', values: 0+5x60 300+50x400 }
      - { series: 'allot_request_duration_seconds_bucket{job="allot", listener="site", le="0.5"}', values: 0+1000x60 60000x400 }
      - { series: 'allot_request_duration_seconds_bucket{job="allot", listener="site", le="2.5"}', values: 0+1000x461 }
      - { series: 'allot_request_duration_seconds_bucket{job="allot", listener="site", le="+Inf"}', values: 0+1000x461 }
      - { series: 'allot_fold_lag_seconds{job="allot"}', values: 4x60 90x400 }
      - { series: 'allot_pool_bytes{job="allot", cluster="default", pool="p1"}', values: 2e10x60 4.6e10x400 }
      - { series: 'allot_moves{job="allot"}', values: 0x60 1x400 }
      - { series: 'allot_failed_jobs{job="allot"}', values: 0x60 1x400 }
      - { series: 'allot_clock_skew_seconds{job="allot"}', values: 2x60 -45x400 }
    promql_expr_test:
      - { expr: ALERTS, eval_time: 59m, exp_samples: [] }
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 450m
        exp_samples:
          - { labels: '{alertname="AllotDown"}', value: 1 }
          - { labels: '{alertname="AllotCutOff"}', value: 1 }
          - { labels: '{alertname="AllotFailingRequests"}', value: 1 }
          - { labels: '{alertname="AllotSlowRequests"}', value: 1 }
          - { labels: '{alertname="AllotFoldsBehind"}', value: 1 }
          - { labels: '{alertname="AllotPoolTooLarge"}', value: 1 }
          - { labels: '{alertname="AllotJobFailed"}', value: 1 }
          - { labels: '{alertname="AllotClockOff"}', value: 1 }
          - { labels: '{alertname="AllotMoveStuck"}', value: 1 }
