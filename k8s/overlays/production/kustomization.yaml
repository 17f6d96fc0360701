# Allot on your own MongoDB. Set the image, the host and the Gateway here, and create the Secret as
# docs/deploying.md shows.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: allot
resources:
  - ../../base
images:
  - { name: allot, newName: registry.example.com/allot, newTag: 0.1.0 }
patches:
  - target: { kind: HTTPRoute }
    patch: |
      - { op: replace, path: /spec/hostnames/0, value: data.example.com }
      - { op: replace, path: /spec/parentRefs/0, value: { name: public, namespace: gateway, sectionName: https } }
