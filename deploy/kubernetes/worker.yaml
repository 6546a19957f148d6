apiVersion: apps/v1
kind: Deployment
metadata:
  name: stepherd-worker
spec:
  # No replicas: scaling.yaml sets them.
  selector:
    matchLabels: { app.kubernetes.io/name: stepherd-worker }
  strategy:
    rollingUpdate: { maxUnavailable: 0, maxSurge: 25% }
  template:
    metadata:
      labels: { app.kubernetes.io/name: stepherd-worker }
    spec:
      # STEPHERD_GRACE_MS, and then time for a write that is under way.
      terminationGracePeriodSeconds: 120
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile: { type: RuntimeDefault }
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: { app.kubernetes.io/name: stepherd-worker }
      containers:
        - name: worker
          image: stepherd
          args: [worker]
          envFrom:
            - configMapRef: { name: stepherd }
            - secretRef: { name: stepherd }
            - secretRef: { name: stepherd-worker }
          ports:
            - { name: http, containerPort: 3000 }
          startupProbe:
            httpGet: { path: /readyz, port: http }
            periodSeconds: 2
            failureThreshold: 60
          readinessProbe:
            httpGet: { path: /readyz, port: http }
            timeoutSeconds: 5
          # Not /readyz: a restart does not help while Redis is away.
          livenessProbe:
            httpGet: { path: /healthz, port: http }
            timeoutSeconds: 5
            failureThreshold: 6
          resources:
            requests: { cpu: 250m, memory: 256Mi }
            limits: { memory: 1Gi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: tmp, mountPath: /tmp }
      volumes:
        - { name: tmp, emptyDir: {} }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: stepherd-worker
spec:
  maxUnavailable: 1
  selector:
    matchLabels: { app.kubernetes.io/name: stepherd-worker }
