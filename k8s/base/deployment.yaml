apiVersion: apps/v1
kind: Deployment
metadata:
  name: allot
spec:
  # No `replicas`: the autoscaler owns it, and every apply would otherwise reset it.
  strategy:
    rollingUpdate: { maxUnavailable: 0, maxSurge: 25% }
  selector:
    matchLabels: { app.kubernetes.io/name: allot }
  template:
    metadata:
      labels: { app.kubernetes.io/name: allot }
    spec:
      automountServiceAccountToken: false
      # Otherwise the Services named allot… would set ALLOT_* variables, which are the server's settings.
      enableServiceLinks: false
      # The stop delay, up to 20 s for requests and up to 15 s for writes and traces.
      terminationGracePeriodSeconds: 45
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile: { type: RuntimeDefault }
      topologySpreadConstraints:
        - topologyKey: topology.kubernetes.io/zone
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: { app.kubernetes.io/name: allot }
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: { app.kubernetes.io/name: allot }
      containers:
        - name: allot
          image: allot
          args: [serve]
          env:
            - { name: ALLOT_LISTEN, value: "0.0.0.0:4000" }
            - { name: ALLOT_OPERATOR_LISTEN, value: "0.0.0.0:4001" }
            # A gateway learns that a pod is leaving a few seconds after the pod does.
            - { name: ALLOT_STOP_DELAY_MS, value: "5000" }
            - name: ALLOT_MONGODB_URI
              valueFrom:
                secretKeyRef: { name: allot, key: mongodb-uri }
            - name: ALLOT_JWT_SECRET
              valueFrom:
                secretKeyRef: { name: allot, key: jwt-secret }
            - name: ALLOT_OPERATOR_SECRET
              valueFrom:
                secretKeyRef: { name: allot, key: operator-secret }
          ports:
            - { name: site, containerPort: 4000 }
            - { name: operator, containerPort: 4001 }
          livenessProbe:
            httpGet: { path: /livez, port: operator }
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: { path: /readyz, port: operator }
            periodSeconds: 2
            timeoutSeconds: 2
          resources:
            # No CPU limit: a throttled server is late with its heartbeats.
            # The storage is the room for `uploads`, without which a node that runs short evicts the pod first.
            requests: { cpu: "1", memory: 1Gi, ephemeral-storage: 17Gi }
            limits: { memory: 2Gi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: uploads, mountPath: /tmp }
      volumes:
        # Imports are kept here until they are read: up to 16 files of 1 GiB.
        - name: uploads
          emptyDir: { sizeLimit: 17Gi }
