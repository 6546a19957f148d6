# Fill in .env, as .env.example shows. Then: npm install && docker compose up --build
# The pages are at http://localhost:3000. For more workers, add: --scale worker=4

x-stepherd: &stepherd
  build:
    context: .
    additional_contexts:
      stepherd: node_modules/stepherd
  init: true
  restart: unless-stopped
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  # STEPHERD_GRACE_MS, and then time for a write that is under way.
  stop_grace_period: 2m
  healthcheck:
    test:
      [
        CMD,
        node,
        -e,
        "fetch('http://127.0.0.1:' + process.env.PORT + '/readyz').then((r) => process.exit(r.ok ? 0 : 1))",
      ]
    interval: 10s
    timeout: 5s
    start_period: 30s

x-settings: &settings
  REDIS_URL: redis://:${REDIS_PASSWORD:?put it in .env, from openssl rand -hex 32}@redis:6379
  HOST: 0.0.0.0
  PORT: 3000
  STEPHERD_GRACE_MS: 60000

services:
  redis:
    image: redis:8-alpine
    command:
      - redis-server
      - --appendonly
      - "yes"
      - --appendfsync
      - always
      - --maxmemory
      - ${REDIS_MAXMEMORY:-1gb}
      - --maxmemory-policy
      - noeviction
      - --requirepass
      - ${REDIS_PASSWORD}
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD}
    volumes: [redis:/data]
    restart: unless-stopped
    healthcheck:
      test: [CMD-SHELL, redis-cli ping | grep -q PONG]
      interval: 5s
      start_period: 2m

  worker:
    <<: *stepherd
    command: [worker]
    deploy:
      replicas: 2
    env_file: [{ path: .env, required: false }]
    environment: *settings
    depends_on:
      redis: { condition: service_healthy }

  server:
    <<: *stepherd
    command: [serve]
    env_file: [{ path: .env, required: false }]
    environment:
      <<: *settings
      STEPHERD_OPERATOR_TOKEN: ${STEPHERD_OPERATOR_TOKEN:?put it in .env, from openssl rand -hex 32}
      ANTHROPIC_API_KEY: "" # only workers need it
    ports: ["127.0.0.1:3000:3000"]
    depends_on:
      redis: { condition: service_healthy }

volumes:
  redis:
