# Allot in a second region, beside a member of the same MongoDB. Set that member's tag here, give the Secret the
# first region's values, and apply this to the second region's cluster, as docs/regions.md shows.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../production
patches:
  - target: { kind: Deployment, name: allot }
    patch: |
      - op: add
        path: /spec/template/spec/containers/0/env/-
        value: { name: ALLOT_NEAR, value: region=eu }
