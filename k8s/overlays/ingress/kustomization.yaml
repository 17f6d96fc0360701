# The production overlay, for a cluster without the Gateway API. Set the host in ingress.yaml.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: allot
resources:
  - ../production
  - ingress.yaml
patches:
  - patch: |
      { $patch: delete, apiVersion: gateway.networking.k8s.io/v1, kind: HTTPRoute, metadata: { name: allot } }
