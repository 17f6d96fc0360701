apiVersion: v1
kind: Service
metadata:
  name: allot
spec:
  selector: { app.kubernetes.io/name: allot }
  ports:
    - { name: site, port: 80, targetPort: site, appProtocol: http }
---
# A Service of its own, so that exposing the one above can never expose the operator API.
apiVersion: v1
kind: Service
metadata:
  name: allot-operator
spec:
  type: ClusterIP
  selector: { app.kubernetes.io/name: allot }
  ports:
    - { name: operator, port: 80, targetPort: operator, appProtocol: http }
