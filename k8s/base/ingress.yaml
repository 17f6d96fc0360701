apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: allot
  annotations:
    # Imports stream, and Allot applies its own limits. Other controllers ignore these.
    nginx.ingress.kubernetes.io/proxy-body-size: "0"
    nginx.ingress.kubernetes.io/proxy-request-buffering: "off"
    nginx.ingress.kubernetes.io/proxy-read-timeout: "3600"
spec:
  tls:
    - { hosts: [data.example.com], secretName: allot-tls }
  rules:
    - host: data.example.com
      http:
        paths:
          - path: /
            pathType: Prefix
            backend:
              service: { name: allot, port: { name: site } }
