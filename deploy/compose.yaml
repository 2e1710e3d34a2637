# With XAI_API_KEY set: docker compose -f deploy/compose.yaml up --detach
name: grokd

services:
  grokd:
    image: grokd
    pull_policy: build
    build:
      context: ..
      dockerfile: deploy/Dockerfile
    environment:
      GROKD_API_KEY_FILE: /run/secrets/xai_api_key
      GROKD_LISTEN: 0.0.0.0:50051
      # Calls still need a token, and the port is published on loopback alone.
      GROKD_ALLOW_PLAINTEXT: "true"
      GROKD_WORKSPACE_ROOTS: /workspace
      GROKD_ON_SHUTDOWN: drain
      GROKD_DRAIN_TIMEOUT: 60s
    secrets: [xai_api_key]
    ports: ["127.0.0.1:50051:50051"]
    volumes:
      - state:/var/lib/grokd
      - workspace:/workspace
    # The sandbox needs no right here: it uses Landlock.
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    stop_grace_period: 75s
    restart: unless-stopped

secrets:
  xai_api_key:
    environment: XAI_API_KEY

volumes:
  state:
  workspace:
