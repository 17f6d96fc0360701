# Outgoing traffic is left open: where MongoDB and the identity provider are differs for everyone.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: allot
spec:
  podSelector:
    matchLabels: { app.kubernetes.io/name: allot }
  policyTypes: [Ingress]
  ingress:
    - ports:
        - { port: site }
    # For the platform's own services and Prometheus: `kubectl label namespace NAME allot-operator=allowed`.
    - from:
        - namespaceSelector:
            matchLabels: { allot-operator: allowed }
      ports:
        - { port: operator }
