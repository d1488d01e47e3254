# POSTGRES_PASSWORD=… docker compose --file deploy/compose.yaml up --detach
name: watchkeep

services:
  watchkeep:
    build:
      context: ..
      dockerfile: deploy/Dockerfile
    environment:
      WATCHKEEP_DB: postgresql://watchkeep@postgres/watchkeep
      PGPASSWORD: ${POSTGRES_PASSWORD:?set POSTGRES_PASSWORD}
    ports:
      - 127.0.0.1:8787:8787 # for a TLS proxy on this host
    volumes:
      - home:/data
    depends_on:
      postgres:
        condition: service_healthy
    restart: unless-stopped
    stop_grace_period: 60s
    cap_drop: [ALL]

  postgres:
    image: postgres:17
    environment:
      POSTGRES_USER: watchkeep
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set POSTGRES_PASSWORD}
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      # By TCP, which is closed while the image sets the database up.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=watchkeep]
      interval: 5s
      retries: 12
    restart: unless-stopped

volumes:
  home:
  postgres:
