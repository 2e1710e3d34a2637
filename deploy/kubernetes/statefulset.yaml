# Needs a Secret "grokd" with the keys "xai_api_key" and "tokens". See docs/deployment.md.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: grokd
spec:
  # With SQLite a second pod would be a second service. See ../kubernetes-cluster.
  replicas: 1
  serviceName: grokd
  selector:
    matchLabels:
      app.kubernetes.io/name: grokd
  template:
    metadata:
      labels:
        app.kubernetes.io/name: grokd
    spec:
      terminationGracePeriodSeconds: 75
      # The agent runs commands in this pod, and has no business with the cluster.
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        # It forbids namespaces, so the sandbox uses Landlock.
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: grokd
          image: grokd
          env:
            - {name: GROKD_API_KEY_FILE, value: /run/secrets/grokd/xai_api_key}
            - {name: GROKD_TOKENS_FILE, value: /run/secrets/grokd/tokens}
            - {name: GROKD_LISTEN, value: ":50051"}
            # The gRPC probes speak no TLS. Calls still need a token.
            - {name: GROKD_ALLOW_PLAINTEXT, value: "true"}
            - {name: GROKD_WORKSPACE_ROOTS, value: /workspace}
            - {name: GROKD_MAX_LIVE_TURNS, value: "8"}
            - {name: GROKD_ON_SHUTDOWN, value: drain}
            - {name: GROKD_DRAIN_TIMEOUT, value: 60s}
          ports:
            - {name: grpc, containerPort: 50051}
          startupProbe:
            grpc: {port: 50051}
            periodSeconds: 2
            failureThreshold: 150
          readinessProbe:
            grpc: {port: 50051}
            periodSeconds: 5
            timeoutSeconds: 5
          # Not the health check: a restart would end turns, and not mend a full disk or a database.
          livenessProbe:
            tcpSocket: {port: 50051}
            periodSeconds: 15
            timeoutSeconds: 5
            failureThreshold: 6
          resources:
            requests: {cpu: 500m, memory: 2Gi}
            limits: {memory: 8Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - {name: state, mountPath: /var/lib/grokd}
            - {name: workspace, mountPath: /workspace}
            - {name: secrets, mountPath: /run/secrets/grokd, readOnly: true}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: secrets
          secret: {secretName: grokd, defaultMode: 288} # 0440
        - name: tmp
          emptyDir: {}
  volumeClaimTemplates:
    - metadata: {name: state}
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 10Gi}
    - metadata: {name: workspace}
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 20Gi}
