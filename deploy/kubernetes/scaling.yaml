# Needs KEDA, and a Prometheus that scrapes the server.
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: stepherd-worker
spec:
  scaleTargetRef: { name: stepherd-worker }
  # Never 0: workers also sweep, feed backlogs and deliver webhooks.
  minReplicaCount: 2
  maxReplicaCount: 20
  advanced:
    horizontalPodAutoscalerConfig:
      behavior:
        scaleDown: { stabilizationWindowSeconds: 600 }
  triggers:
    - type: prometheus
      metadata:
        serverAddress: http://prometheus.monitoring:9090
        # A worker for every STEPHERD_CONCURRENCY steps in the queue. More would not help a paused or held agent.
        threshold: "32"
        query: >-
          sum(max by (agent) (stepherd_queue_depth)
          unless on (agent) (stepherd_agent_paused == 1 or stepherd_agent_held == 1)) or vector(0)
