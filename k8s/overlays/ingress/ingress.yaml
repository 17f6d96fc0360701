# It suits any controller. In yours, allow bodies of 1 GiB, unbuffered, and answers that take an hour.
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: allot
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
