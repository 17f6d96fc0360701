apiVersion: apps/v1
kind: Deployment
metadata:
  name: allot
spec:
  template:
    spec:
      containers:
        - name: allot
          env:
            - name: ALLOT_MONGODB_URI
              value: mongodb://mongodb-0.mongodb,mongodb-1.mongodb,mongodb-2.mongodb/allot?replicaSet=allot
              valueFrom: null
            - { name: ALLOT_MAX_IMPORT_BYTES, value: "134217728" }
          resources:
            requests: { cpu: 250m, memory: 256Mi, ephemeral-storage: 3Gi }
      volumes:
        - name: uploads
          emptyDir: { sizeLimit: 3Gi }
