apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: allot
spec:
  maxUnavailable: 1
  selector:
    matchLabels: { app.kubernetes.io/name: allot }
