apiVersion: apps/v1
kind: Deployment
metadata:
  name: stepherd-server
spec:
  replicas: 2
  selector:
    matchLabels: { app.kubernetes.io/name: stepherd-server }
  strategy:
    rollingUpdate: { maxUnavailable: 0, maxSurge: 25% }
  template:
    metadata:
      labels: { app.kubernetes.io/name: stepherd-server }
    spec:
      terminationGracePeriodSeconds: 30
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
            matchLabels: { app.kubernetes.io/name: stepherd-server }
      containers:
        - name: server
          image: stepherd
          args: [serve]
          envFrom:
            - configMapRef: { name: stepherd }
            - secretRef: { name: stepherd }
            - secretRef: { name: stepherd-server }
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
          # Requests still arrive until the Service has dropped the pod.
          lifecycle:
            preStop:
              exec: { command: [sleep, "5"] }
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
  name: stepherd-server
spec:
  maxUnavailable: 1
  selector:
    matchLabels: { app.kubernetes.io/name: stepherd-server }
---
apiVersion: v1
kind: Service
metadata:
  name: stepherd
spec:
  selector: { app.kubernetes.io/name: stepherd-server }
  ports:
    - { name: http, port: 80, targetPort: http }
