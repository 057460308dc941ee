# One server, with its data in a volume. In this folder:
#   docker compose up --detach --wait
#   docker compose exec lineage lineage token --admin
name: lineage

services:
  lineage:
    image: lineage
    build:
      context: ..
      dockerfile: deploy/Dockerfile
    # The name is only a local tag, so it is never to be pulled.
    pull_policy: build
    environment:
      LINEAGE_CONFIG: /etc/lineage/lineage.toml
    # It speaks plain HTTP, so put a proxy that does TLS in front before it listens anywhere else.
    ports: ["127.0.0.1:4000:4000"]
    volumes:
      - data:/var/lib/lineage
      # A folder, since a file that is mounted alone keeps its old content when an editor replaces it.
      - .:/etc/lineage:ro
    tmpfs: [/tmp]
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    restart: unless-stopped
    # Requests under way get 20 seconds to finish.
    stop_grace_period: 30s

volumes:
  data:
