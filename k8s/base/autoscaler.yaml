apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: allot
spec:
  scaleTargetRef: { apiVersion: apps/v1, kind: Deployment, name: allot }
  minReplicas: 3
  maxReplicas: 12
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: { type: Utilization, averageUtilization: 70 }
  behavior:
    # A pod that leaves takes its caches with it, and its subscribers all reconnect.
    scaleDown:
      stabilizationWindowSeconds: 600
      policies:
        - { type: Pods, value: 1, periodSeconds: 120 }
