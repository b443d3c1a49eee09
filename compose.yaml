# docs/operations.md says what to put in .env. Put a TLS-terminating proxy in front of port 8000.
x-innkling: &innkling
  build: .
  restart: unless-stopped
  init: true
  env_file: .env
  environment:
    DATABASE_URL: postgres://innkling:${POSTGRES_PASSWORD:?Set it in .env}@postgres/innkling
    REDIS_URL: redis://redis
    INNKLING_SECRET_KEY: ${INNKLING_SECRET_KEY:?Set it in .env}
  volumes:
    - data:/data

services:
  web:
    <<: *innkling
    command: [python, manage.py, serve, --host, 0.0.0.0, --port, "8000"]
    ports:
      - 127.0.0.1:8000:8000
    healthcheck:
      test:
        - CMD
        - python
        - -c
        - import urllib.request; urllib.request.urlopen('http://127.0.0.1:8000/healthz', timeout=5)
      interval: 10s
      start_period: 5m
    depends_on:
      postgres: { condition: service_healthy }

  worker:
    <<: *innkling
    # Two processes, so that a long job leaves one idle for the updates.
    command: [python, -m, celery, -A, config, worker, --concurrency, "2"]
    depends_on: &migrated
      web: { condition: service_healthy }
      redis: { condition: service_started }

  beat:
    <<: *innkling
    command: [python, -m, celery, -A, config, beat]
    depends_on: *migrated

  postgres:
    # A newer major version cannot open an existing volume. To change it, back up and restore.
    image: postgres:15
    # Docker's 64 MB is too little for parallel queries over large tables.
    shm_size: 256mb
    restart: unless-stopped
    environment:
      POSTGRES_USER: innkling
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?Set it in .env}
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, innkling]
      interval: 5s

  redis:
    image: redis:8
    restart: unless-stopped
    # Lost messages are queued again from the database, so Redis needs no persistence.
    command: [redis-server, --save, "", --appendonly, "no"]

volumes:
  data:
  postgres:
