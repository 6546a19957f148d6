# docker compose up --build                      the fleet, at http://localhost:3000
# docker compose --profile scripted up --build   one that needs no key, at http://localhost:3001
# docs/deploying.md says what goes in .env.

# The empty name is the profile that is active when none is named.
x-live: &live ["", live]

x-stepherd: &stepherd
  build:
    context: .
    dockerfile: deploy/Dockerfile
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
  redis: &redis
    profiles: *live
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
    profiles: *live
    command: [worker]
    deploy:
      replicas: 2
    env_file: [{ path: .env, required: false }]
    environment: *settings
    depends_on:
      redis: { condition: service_healthy }

  server:
    <<: *stepherd
    profiles: *live
    command: [serve]
    env_file: [{ path: .env, required: false }]
    environment:
      <<: *settings
      STEPHERD_OPERATOR_TOKEN: ${STEPHERD_OPERATOR_TOKEN:?put it in .env, from openssl rand -hex 32}
      ANTHROPIC_API_KEY: "" # only workers need it
    ports: ["127.0.0.1:3000:3000"]
    depends_on:
      redis: { condition: service_healthy }

  # The scripted fleet has its own Redis and network, and is not given .env, so that it can never take a real run.
  scripted-redis:
    <<: *redis
    profiles: [scripted]
    networks: [scripted]
    volumes: [scripted-redis:/data]

  scripted-claude:
    <<: *stepherd
    profiles: [scripted]
    networks: [scripted]
    command: [fake, script.json, --host, 0.0.0.0, --port, "3000"]
    healthcheck:
      test: [CMD, node, -e, "require('net').connect(process.env.PORT, '127.0.0.1', process.exit)"]
      interval: 5s
      start_period: 30s

  scripted-worker:
    <<: *stepherd
    profiles: [scripted]
    networks: [scripted]
    command: [worker]
    environment:
      <<: *settings
      REDIS_URL: &scripted-redis-url redis://:${REDIS_PASSWORD}@scripted-redis:6379
      ANTHROPIC_BASE_URL: http://scripted-claude:3000
      ANTHROPIC_API_KEY: scripted
      no_proxy: scripted-claude
    depends_on:
      scripted-redis: { condition: service_healthy }
      scripted-claude: { condition: service_healthy }

  scripted-server:
    <<: *stepherd
    profiles: [scripted]
    networks: [scripted]
    command: [serve]
    environment:
      <<: *settings
      REDIS_URL: *scripted-redis-url
      STEPHERD_OPERATOR_TOKEN: ${STEPHERD_OPERATOR_TOKEN}
    ports: ["127.0.0.1:3001:3000"]
    depends_on:
      scripted-redis: { condition: service_healthy }

networks:
  scripted:

volumes:
  redis:
  scripted-redis:
