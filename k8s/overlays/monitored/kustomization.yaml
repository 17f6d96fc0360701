# The production overlay, for a cluster that runs the Prometheus Operator.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: allot
resources:
  - ../production
  - pod-monitor.yaml
  - alerts.yaml
