# Allot with a MongoDB replica set of its own, for trying it out. MongoDB has no password and no backups here,
# and there is no route: reach Allot with `kubectl port-forward`.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: allot
resources:
  - ../../base
  - mongodb.yaml
images:
  - { name: allot, newTag: 0.1.0 }
patches:
  - path: deployment.yaml
  - patch: |
      { $patch: delete, apiVersion: gateway.networking.k8s.io/v1, kind: HTTPRoute, metadata: { name: allot } }
  - target: { kind: HorizontalPodAutoscaler }
    patch: |
      - { op: replace, path: /spec/minReplicas, value: 2 }
