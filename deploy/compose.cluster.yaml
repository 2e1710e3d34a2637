# Two hosts on one PostgreSQL. docs/cluster.md says which variables to set first.
name: grokd-cluster

x-host: &host
  image: grokd
  pull_policy: build
  build:
    context: ..
    dockerfile: deploy/Dockerfile
  environment:
    GROKD_API_KEY_FILE: /run/secrets/xai_api_key
    GROKD_DATABASE_FILE: /run/secrets/database_url
    GROKD_LISTEN: 0.0.0.0:50051
    # Calls still need a token, and the ports are published on loopback alone.
    GROKD_ALLOW_PLAINTEXT: "true"
    GROKD_WORKSPACE_ROOTS: /workspace
    GROKD_ON_SHUTDOWN: drain
    GROKD_DRAIN_TIMEOUT: 60s
  secrets: [xai_api_key, database_url]
  depends_on:
    postgres: {condition: service_healthy}
  # The sandbox needs no right here: it uses Landlock.
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  stop_grace_period: 75s
  restart: unless-stopped

services:
  one:
    <<: *host
    hostname: one
    ports: ["127.0.0.1:50051:50051"]
    volumes: ["one:/var/lib/grokd", "workspace:/workspace"]
  two:
    <<: *host
    hostname: two
    ports: ["127.0.0.1:50052:50051"]
    volumes: ["two:/var/lib/grokd", "workspace:/workspace"]
  postgres:
    image: postgres:15
    environment:
      POSTGRES_USER: grokd
      POSTGRES_PASSWORD_FILE: /run/secrets/postgres_password
    secrets: [postgres_password]
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      # Over TCP, because the server that sets a new database up has only a socket.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=grokd]
      interval: 2s
      retries: 30
    restart: unless-stopped

secrets:
  xai_api_key:
    environment: XAI_API_KEY
  database_url:
    environment: DATABASE_URL
  postgres_password:
    environment: POSTGRES_PASSWORD

volumes:
  one:
  two:
  workspace:
  postgres:
