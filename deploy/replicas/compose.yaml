# Three servers on one PostgreSQL, on ports 4001 to 4003. In this folder:
#   printf 'POSTGRES_PASSWORD=%s\nLINEAGE_SECRET=%s\n' "$(openssl rand -hex 24)" "$(openssl rand -hex 32)" > .env
#   docker compose up --detach --wait
#   docker compose exec lineage-1 lineage token --admin
name: lineage-replicas

x-replica: &replica
  build:
    context: ../..
    dockerfile: deploy/Dockerfile
  environment:
    # This database is on Compose's private network. For any other, use sslmode=verify-full&sslrootcert=FILE.
    LINEAGE_STORE: postgres://lineage:${POSTGRES_PASSWORD:?set it in .env}@postgres/lineage?sslmode=disable
    LINEAGE_SECRET: ${LINEAGE_SECRET:?set it in .env}
    LINEAGE_CONFIG: /etc/lineage/lineage.toml
    # It must be writable, but need not last.
    LINEAGE_DATA: /tmp/lineage
  volumes:
    - .:/etc/lineage:ro
  tmpfs: [/tmp]
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  restart: unless-stopped
  # Requests under way get 20 seconds to finish.
  stop_grace_period: 30s
  depends_on:
    postgres:
      condition: service_healthy

services:
  lineage-1:
    <<: *replica
    ports: ["127.0.0.1:4001:4000"]
  lineage-2:
    <<: *replica
    ports: ["127.0.0.1:4002:4000"]
  lineage-3:
    <<: *replica
    ports: ["127.0.0.1:4003:4000"]

  postgres:
    image: postgres:15-bookworm
    environment:
      POSTGRES_USER: lineage
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
    volumes:
      - database:/var/lib/postgresql/data
    healthcheck:
      # Over TCP, because the image first starts a server on a socket alone, to set the database up.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=lineage]
      interval: 2s
      retries: 30
    restart: unless-stopped

volumes:
  database:
