# The Gateway ends TLS. Allot applies its own limits on the size and the time of a request.
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata:
  name: allot
spec:
  parentRefs:
    - { name: public, namespace: gateway, sectionName: https }
  hostnames: [data.example.com]
  rules:
    - backendRefs:
        - { name: allot, port: 80 }
      # None: an import, a bulk write or a subscription may take any time.
      timeouts: { request: 0s }
