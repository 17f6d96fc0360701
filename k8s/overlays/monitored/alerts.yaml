# `spec` is an ordinary Prometheus rule file.
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: allot
spec:
  groups:
    - name: allot
      rules:
        - alert: AllotDown
          expr: absent(allot_ready{job="allot"} == 1)
          for: 2m
          labels: { severity: critical }
          annotations:
            summary: No server is ready. Check that the pods run and that MongoDB has a primary.
        - alert: AllotCutOff
          expr: allot_lease_held{job="allot"} == 0
          for: 2m
          labels: { severity: warning }
          annotations:
            summary: This server cannot write to the catalog. Check its network path to MongoDB.
        - alert: AllotFailingRequests
          expr: >
            sum(rate(allot_errors_total{job="allot", code=~"INTERNAL|UNAVAILABLE|TIMEOUT"}[5m]))
            / sum(rate(allot_http_requests_total{job="allot", listener="site"}[5m])) > 0.01
          for: 5m
          labels: { severity: critical }
          annotations:
            summary: Over 1% of requests fail through no fault of their callers. The log has the causes.
        - alert: AllotSlowRequests
          expr: >
            histogram_quantile(0.99, sum by (le)
            (rate(allot_request_duration_seconds_bucket{job="allot", listener="site"}[5m]))) > 1
          for: 10m
          labels: { severity: warning }
          annotations:
            summary: One request in a hundred takes over a second. The slow-request log names the sites.
        - alert: AllotFoldsBehind
          expr: allot_fold_lag_seconds{job="allot"} > 60
          for: 5m
          labels: { severity: warning }
          annotations:
            summary: Events arrive faster than they are folded. Figures stay exact, but recording will slow.
        - alert: AllotPoolTooLarge
          expr: max by (cluster, pool) (allot_pool_bytes{job="allot"}) > 45e9
          for: 30m
          labels: { severity: warning }
          annotations:
            summary: This pool is nearing 50 GB. Move its largest sites with `allot site move`.
        - alert: AllotJobFailed
          expr: max(allot_failed_jobs{job="allot"}) > 0
          for: 2m
          labels: { severity: warning }
          annotations:
            summary: A job keeps failing, or was given up in the last hour. `failedJobs` in the operator API says why.
        - alert: AllotClockOff
          expr: abs(allot_clock_skew_seconds{job="allot"}) > 30
          for: 5m
          labels: { severity: warning }
          annotations:
            summary: This server's clock is far from MongoDB's. At five minutes it stops being ready.
        - alert: AllotMoveStuck
          expr: max(allot_moves{job="allot"}) > 0
          for: 6h
          labels: { severity: warning }
          annotations:
            summary: Some move has been under way for six hours. `allot site show` gives its last error.
