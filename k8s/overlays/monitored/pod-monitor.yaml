apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: allot
spec:
  # The alerts select job="allot".
  jobLabel: app.kubernetes.io/name
  selector:
    matchLabels: { app.kubernetes.io/name: allot }
  podMetricsEndpoints:
    - { port: operator, path: /metrics, interval: 30s }
