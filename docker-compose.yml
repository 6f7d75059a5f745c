# docker compose up --build --detach
# docker compose exec web ridgeline user link admin --role admin

name: ridgeline

x-ridgeline: &ridgeline
  build: .
  init: true
  restart: unless-stopped
  environment:
    DATABASE_URL: postgresql://ridgeline:${POSTGRES_PASSWORD:-ridgeline}@postgres/ridgeline
    REDIS_URL: redis://redis:6379/0
    RIDGELINE_URL: ${RIDGELINE_URL:-}
    RIDGELINE_SECRET_KEY: ${RIDGELINE_SECRET_KEY:-}
    RIDGELINE_PROXIES: ${RIDGELINE_PROXIES:-}
    RIDGELINE_OIDC_ISSUER: ${RIDGELINE_OIDC_ISSUER:-}
    RIDGELINE_OIDC_CLIENT_ID: ${RIDGELINE_OIDC_CLIENT_ID:-}
    RIDGELINE_OIDC_CLIENT_SECRET: ${RIDGELINE_OIDC_CLIENT_SECRET:-}
    RIDGELINE_OIDC_NAME: ${RIDGELINE_OIDC_NAME:-}
    RIDGELINE_OIDC_SIGN_UP_DOMAINS: ${RIDGELINE_OIDC_SIGN_UP_DOMAINS:-}
    RIDGELINE_OIDC_SIGN_UP_ROLE: ${RIDGELINE_OIDC_SIGN_UP_ROLE:-}
    EMAIL_URL: ${EMAIL_URL:-}
    RIDGELINE_MAIL_FROM: ${RIDGELINE_MAIL_FROM:-}
    RIDGELINE_ALLOW_PRIVATE_WEBHOOKS: ${RIDGELINE_ALLOW_PRIVATE_WEBHOOKS:-}
    HF_TOKEN: ${HF_TOKEN:-}
  volumes:
    - home:/var/lib/ridgeline
  depends_on:
    migrate: { condition: service_completed_successfully }
    redis: { condition: service_healthy }

x-timing: &timing
  interval: 15s
  timeout: 10s
  retries: 4
  start_period: 30s

services:
  migrate:
    <<: *ridgeline
    command: [ridgeline, migrate]
    restart: "no"
    depends_on:
      postgres: { condition: service_healthy }

  web:
    <<: *ridgeline
    command: [ridgeline, web, --bind, "0.0.0.0:8000"]
    ports: ["127.0.0.1:8000:8000"]
    healthcheck:
      <<: *timing
      test: [CMD, python, -c, "import urllib.request; urllib.request.urlopen('http://127.0.0.1:8000/readyz')"]

  worker:
    <<: *ridgeline
    command: [ridgeline, worker]
    healthcheck:
      <<: *timing
      test: [CMD-SHELL, "celery --app planner.celery inspect ping --destination celery@$$HOSTNAME"]

  sweeper:
    <<: *ridgeline
    command: [ridgeline, sweeper, --heartbeat, /tmp/heartbeat]
    healthcheck:
      <<: *timing
      test: [CMD-SHELL, "find /tmp/heartbeat -mmin -1 | grep -q ."]

  # It needs no volume: the sweeper repeats any message that Redis loses.
  redis:
    image: redis:7-alpine
    command: [redis-server, --save, ""]
    restart: unless-stopped
    healthcheck:
      <<: *timing
      test: [CMD, redis-cli, ping]

  postgres:
    image: postgres:15-alpine
    restart: unless-stopped
    environment:
      POSTGRES_USER: ridgeline
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:-ridgeline}
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      <<: *timing
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, ridgeline]

volumes:
  home:
  postgres:
