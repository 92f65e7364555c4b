# ALPHAFUSE_API_KEY=... docker compose --file deploy/compose.yaml up --detach
name: alphafuse
services:
  alphafuse:
    build: ..
    image: alphafuse
    environment:
      ALPHAFUSE_API_KEY: ${ALPHAFUSE_API_KEY:?set it to a secret, such as the output of openssl rand -hex 24}
    ports:
      - 127.0.0.1:50051:50051
      - 127.0.0.1:9200:9200
    volumes:
      - data:/data
    read_only: true
    tmpfs: /tmp
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    restart: unless-stopped
    stop_grace_period: 30s
    healthcheck:
      test: [CMD, python, -c, "import urllib.request; urllib.request.urlopen('http://127.0.0.1:9200/health')"]
      start_period: 5m
volumes:
  data:
