# The lab: `docker compose up`. `make lab` runs the same commands as local processes, so each service has its own port.
name: vedette

x-service: &service
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  logging:
    driver: local  # rotates, unlike the default

x-vedette: &vedette
  <<: *service
  build: .
  init: true
  environment:
    VEDETTE_BROKERS: kafka:19092
  depends_on:
    kafka: {condition: service_healthy}

x-checked: &checked {interval: 10s, timeout: 5s, retries: 3, start_period: 60s}
x-fetch: &fetch "import sys, urllib.request as r; r.build_opener(r.ProxyHandler({})).open(sys.argv[1], timeout=4)"

services:
  kafka:
    <<: *service
    image: apache/kafka:4.3.1
    user: appuser
    command: [sh, /opt/lab/run, "9092", /var/lib/kafka/data, /opt/lab/lab.properties]
    environment:
      KAFKA_JARS: /opt/kafka/libs
      KAFKA_CONTROLLER_PORT: "19093"
    ports: ["127.0.0.1:9092:9092"]
    volumes: ["./infra/kafka:/opt/lab:ro", "kafka:/var/lib/kafka/data"]
    healthcheck:
      <<: *checked
      test: [CMD, nc, -z, 127.0.0.1, "19092"]
      interval: 3s

  sensor-1:
    <<: *vedette
    command: [vedette, sensor, --replay, /opt/examples/demo.pcap.gz, --now, --loop, --site, office, --sensor, office-1,
              --spool, /var/lib/vedette, --metrics, "0.0.0.0:9470"]
    volumes: ["./examples:/opt/examples:ro", "spool-1:/var/lib/vedette"]
    healthcheck:
      <<: *checked
      test: [CMD, python, -c, *fetch, "http://127.0.0.1:9470/health"]

  sensor-2:
    <<: *vedette
    command: [vedette, sensor, --replay, /opt/examples/branch.pcap.gz, --now, --loop, --site, branch, --sensor, branch-1,
              --spool, /var/lib/vedette, --metrics, "0.0.0.0:9471"]
    volumes: ["./examples:/opt/examples:ro", "spool-2:/var/lib/vedette"]
    healthcheck:
      <<: *checked
      test: [CMD, python, -c, *fetch, "http://127.0.0.1:9471/health"]

  # Workers need no volume: their state is in Kafka.
  worker-1:
    <<: *vedette
    command: [vedette, worker, --metrics, "0.0.0.0:9490"]
    healthcheck:
      <<: *checked
      test: [CMD, python, -c, *fetch, "http://127.0.0.1:9490/health"]

  worker-2:
    <<: *vedette
    command: [vedette, worker, --metrics, "0.0.0.0:9491"]
    healthcheck:
      <<: *checked
      test: [CMD, python, -c, *fetch, "http://127.0.0.1:9491/health"]

  trainer:
    <<: *vedette
    build: {context: ., args: {EXTRAS: trainer}}
    command: [vedette, trainer, --history, /var/lib/vedette/history.sqlite, --metrics, "0.0.0.0:9510"]
    volumes: ["history:/var/lib/vedette"]
    healthcheck:
      <<: *checked
      test: [CMD, python, -c, *fetch, "http://127.0.0.1:9510/health"]

  # `docker compose logs console` shows the link with its token.
  console:
    <<: *vedette
    command: [vedette, console, --history, /var/lib/vedette/history.sqlite, --console-address, "0.0.0.0:9530"]
    ports: ["127.0.0.1:9530:9530"]
    volumes: ["history:/var/lib/vedette"]
    healthcheck:
      <<: *checked
      test: [CMD, python, -c, *fetch, "http://127.0.0.1:9530/health"]

  prometheus:
    <<: *service
    image: prom/prometheus:v3.5.0
    user: nobody
    entrypoint: [prometheus]
    command: [--config.file=/etc/prometheus/prometheus.yml, --storage.tsdb.path=/prometheus,
              --storage.tsdb.retention.size=2GB, "--web.listen-address=0.0.0.0:9090"]
    ports: ["127.0.0.1:9090:9090"]
    volumes: ["./infra/prometheus:/etc/prometheus:ro", "prometheus:/prometheus"]
    healthcheck:
      <<: *checked
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:9090/-/ready"]

  # Anyone on this machine may look, and nobody can log in: there is no account, and so no password.
  grafana:
    <<: *service
    image: grafana/grafana:12.1.0
    user: "472"
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_ANONYMOUS_ORG_ROLE: Viewer
      GF_AUTH_BASIC_ENABLED: "false"
      GF_AUTH_DISABLE_LOGIN_FORM: "true"
      GF_SECURITY_DISABLE_INITIAL_ADMIN_CREATION: "true"
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /opt/dashboards/threats.json
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - ./infra/grafana/provisioning/datasources:/etc/grafana/provisioning/datasources:ro
      - ./infra/grafana/provisioning/dashboards:/etc/grafana/provisioning/dashboards:ro
      - ./infra/grafana/dashboards:/opt/dashboards:ro
      - grafana:/var/lib/grafana
    depends_on:
      prometheus: {condition: service_started}
    healthcheck:
      <<: *checked
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:3000/api/health"]

volumes: {kafka: {}, spool-1: {}, spool-2: {}, history: {}, prometheus: {}, grafana: {}}
