# Allot on your own MongoDB. Set the image and the host here, and create the Secret as docs/deploying.md shows.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: allot
resources:
  - ../../base
images:
  - { name: allot, newName: registry.example.com/allot, newTag: 0.1.0 }
patches:
  - target: { kind: Ingress }
    patch: |
      - { op: replace, path: /spec/rules/0/host, value: data.example.com }
      - { op: replace, path: /spec/tls/0/hosts/0, value: data.example.com }
