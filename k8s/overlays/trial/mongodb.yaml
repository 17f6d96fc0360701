apiVersion: v1
kind: Service
metadata:
  name: mongodb
spec:
  clusterIP: None
  # The members must find each other before any of them is ready.
  publishNotReadyAddresses: true
  selector: { app.kubernetes.io/name: mongodb }
  ports:
    - { name: mongodb, port: 27017 }
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: mongodb
spec:
  serviceName: mongodb
  replicas: 3
  podManagementPolicy: Parallel
  selector:
    matchLabels: { app.kubernetes.io/name: mongodb }
  template:
    metadata:
      labels: { app.kubernetes.io/name: mongodb }
    spec:
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 999
        fsGroup: 999
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: mongod
          image: mongo:8.0
          # The cache must be twenty times --fold-bytes or more, and hold the largest transaction.
          args: [--replSet=allot, --bind_ip_all, --wiredTigerCacheSizeGB=1]
          env:
            # The image sets 0, with which mongod refuses to start on recent kernels.
            - { name: GLIBC_TUNABLES, value: glibc.pthread.rseq=1 }
          ports:
            - { name: mongodb, containerPort: 27017 }
          readinessProbe:
            tcpSocket: { port: mongodb }
          resources:
            requests: { cpu: 100m, memory: 1Gi }
            limits: { memory: 2Gi }
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: data, mountPath: /data/db }
  volumeClaimTemplates:
    - metadata: { name: data }
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: { storage: 5Gi }
---
# Fails, and is run again, until all three members answer and one is the primary.
apiVersion: batch/v1
kind: Job
metadata:
  name: mongodb-initiate
spec:
  backoffLimit: 30
  template:
    metadata:
      labels: { app.kubernetes.io/name: mongodb-initiate }
    spec:
      restartPolicy: OnFailure
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 999
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: mongosh
          image: mongo:8.0
          command: [mongosh, --host=mongodb-0.mongodb, --eval]
          args:
            - |
              const members = [0, 1, 2].map((_id) => ({ _id, host: `mongodb-${_id}.mongodb:27017` }));
              if (!db.hello().setName) rs.initiate({ _id: "allot", members });
              const changeStreamOptions = { preAndPostImages: { expireAfterSeconds: 600 } };
              const primary = db.hello().primary;
              if (!primary) quit(1);
              connect(`${primary}/admin`).runCommand({ setClusterParameter: { changeStreamOptions } });
          env:
            - { name: HOME, value: /tmp }
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: mongodb
spec:
  podSelector:
    matchLabels: { app.kubernetes.io/name: mongodb }
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchExpressions:
              - { key: app.kubernetes.io/name, operator: In, values: [allot, mongodb, mongodb-initiate] }
