# docs/deploying.md lists the secrets that these expect.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [worker.yaml, server.yaml, scaling.yaml]
images:
  - { name: stepherd, newName: registry.example.com/agents, newTag: "1" }
configMapGenerator:
  - name: stepherd
    literals:
      - HOST=0.0.0.0
      - PORT=3000
      - STEPHERD_CONCURRENCY=32
      - STEPHERD_GRACE_MS=60000
