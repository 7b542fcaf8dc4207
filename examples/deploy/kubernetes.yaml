# Two hosts for one connector. docs/deploying.md makes the image and the Secret that this needs.
apiVersion: v1
kind: ConfigMap
metadata:
  name: pgwitness-connectors
data:
  orders.toml: |
    witness_dsn = "${ORDERS_WITNESS_DSN}"
    writable_tables = ["public.orders"]

    [witness]
    watched_tables = ["public.orders"]

    [store]
    url = "${STORE_DSN}"

    [[sinks]]
    kind = "stdout"
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: pgwitness
spec:
  replicas: 2
  strategy:
    rollingUpdate:
      maxSurge: 1
      maxUnavailable: 0
  # Longer than the startup probe may take.
  progressDeadlineSeconds: 900
  selector:
    matchLabels:
      app.kubernetes.io/name: pgwitness
  template:
    metadata:
      labels:
        app.kubernetes.io/name: pgwitness
    spec:
      automountServiceAccountToken: false
      # The Service's name would give variables that start with PGWITNESS_.
      enableServiceLinks: false
      # A host hands over at once, and exits within about 15 s.
      terminationGracePeriodSeconds: 30
      # No fsGroup: it would make the cache writable by a group, and the host would not use it.
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        seccompProfile:
          type: RuntimeDefault
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: pgwitness
          # The pods that a rollout is about to remove do not count.
          matchLabelKeys: [pod-template-hash]
      initContainers:
        # Anyone can write an emptyDir, and the host trusts only a cache that is its own.
        - name: private-folders
          image: &image orders-witness:1
          command: [mkdir, -p, -m, "0700", /scratch/data, /scratch/cache, /scratch/tmp]
          securityContext: &restricted
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          resources:
            requests: {cpu: 10m, memory: 16Mi}
            limits: {memory: 64Mi}
          volumeMounts:
            - {name: scratch, mountPath: /scratch}
      containers:
        - name: pgwitness
          image: *image
          args: [run, --listen, "0.0.0.0:9464"]
          ports:
            - {name: http, containerPort: 9464}
          env:
            - name: ORDERS_WITNESS_DSN
              valueFrom:
                secretKeyRef: {name: pgwitness, key: ORDERS_WITNESS_DSN}
            - name: STORE_DSN
              valueFrom:
                secretKeyRef: {name: pgwitness, key: STORE_DSN}
            - name: PGWITNESS_API_TOKEN
              valueFrom:
                secretKeyRef: {name: pgwitness, key: PGWITNESS_API_TOKEN}
            - name: PGWITNESS_READ_TOKEN
              valueFrom:
                secretKeyRef: {name: pgwitness, key: PGWITNESS_READ_TOKEN}
          # The host listens only once its plugins are compiled, which can take minutes.
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 5
            timeoutSeconds: 3
            failureThreshold: 120
          # Not /readyz: a restart does not bring a database back.
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 3
            failureThreshold: 3
          securityContext: *restricted
          # Add memory for Python and JavaScript plugins, and disk for mirrors and large transactions.
          # CPU has no limit, as a throttled host falls behind and holds WAL.
          resources:
            requests: {cpu: 500m, memory: 512Mi, ephemeral-storage: 2Gi}
            limits: {memory: 2Gi}
          volumeMounts:
            - {name: connectors, mountPath: /var/lib/pgwitness/connectors, readOnly: true}
            - {name: scratch, subPath: data, mountPath: /var/lib/pgwitness/.pgwitness}
            - {name: scratch, subPath: cache, mountPath: /var/cache/pgwitness}
            - {name: scratch, subPath: tmp, mountPath: /tmp}
      volumes:
        - name: connectors
          configMap:
            name: pgwitness-connectors
        # The evidence is in Postgres, so nothing here has to outlive the pod.
        - name: scratch
          emptyDir: {}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: pgwitness
spec:
  maxUnavailable: 1
  # Otherwise a halt, or a store that is down, would block the draining of a node.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: pgwitness
---
apiVersion: v1
kind: Service
metadata:
  name: pgwitness
spec:
  selector:
    app.kubernetes.io/name: pgwitness
  ports:
    - {name: http, port: 9464, targetPort: http}
