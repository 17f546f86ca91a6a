# The whole of swing on simulated traffic: `docker compose up`, then open http://localhost:3000.
# deploy/own-kafka.yml points it at your own Kafka instead. See docs/monitoring.md.
name: swing

x-swing: &swing
  build: .
  init: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  restart: unless-stopped
  depends_on:
    topics: {condition: service_completed_successfully}

# A short window and a large holdout fill the panels within two minutes. Real traffic wants the defaults.
x-settings: &settings
  SWING_KAFKA_BROKERS: kafka:19092
  SWING_JOIN_WINDOW: 20s
  SWING_JOIN_GRACE: 2s
  SWING_POLICY_HOLDOUT: "0.2"

x-token: &token ${GATE_TOKEN:-simulated-traffic-only}

x-checks: &checks
  interval: 10s
  timeout: 10s
  start_period: 60s

services:
  kafka:
    image: apache/kafka:4.1.1
    restart: unless-stopped
    ports: ["127.0.0.1:9092:9092"]
    volumes: ["kafka:/var/lib/kafka/data"]
    environment:
      CLUSTER_ID: c3dpbmctbG9jYWwta2Fma2
      KAFKA_NODE_ID: "1"
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: INSIDE://:19092,HOST://:9092,CONTROLLER://localhost:9093
      KAFKA_ADVERTISED_LISTENERS: INSIDE://kafka:19092,HOST://127.0.0.1:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: INSIDE:PLAINTEXT,HOST:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: INSIDE
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: "0"
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: "1"
      KAFKA_OFFSETS_TOPIC_NUM_PARTITIONS: "1"
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: "1"
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: "1"
      KAFKA_TRANSACTION_STATE_LOG_NUM_PARTITIONS: "1"
    healthcheck:
      <<: *checks
      test: [CMD, /opt/kafka/bin/kafka-broker-api-versions.sh, --bootstrap-server, "kafka:19092"]

  topics:
    <<: *swing
    command: [topics]
    environment: *settings
    restart: "no"
    depends_on:
      kafka: {condition: service_healthy}

  worker:
    <<: *swing
    command: [worker]
    environment:
      <<: *settings
      SWING_KAFKA_METRICS_HOST: 0.0.0.0
    deploy: {replicas: 2}
    stop_grace_period: 30s
    healthcheck:
      <<: *checks
      test: [CMD, python, -c, "import urllib.request; urllib.request.urlopen('http://localhost:9108/healthz')"]

  server:
    <<: *swing
    command: [serve]
    environment:
      <<: *settings
      SWING_SERVE_HOST: 0.0.0.0
      SWING_SERVE_TOKEN: *token
    ports: ["127.0.0.1:8080:8080"]
    healthcheck:
      <<: *checks
      test: [CMD, python, -c, "import urllib.request; urllib.request.urlopen('http://localhost:8080/healthz')"]

  traffic:
    <<: *swing
    command:
      - simulate
      - --kafka
      - --realtime
      - --backfill=3m
      - --gate=http://server:8080
      - --rate=250
      - --requests=2000000  # about two hours, so that a forgotten stack does not fill the disk
      - --clicked=0.15
      - --window=20s
      - --outcomes=0.15
      - --duplicates=0.002
      - --orphans=0.01
      - --malformed=0.001
    environment:
      <<: *settings
      GATE_TOKEN: *token
    restart: on-failure
    depends_on:
      topics: {condition: service_completed_successfully}
      server: {condition: service_healthy}

  prometheus:
    image: prom/prometheus:v3.5.0
    restart: unless-stopped
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ./deploy/prometheus:/etc/prometheus:ro
      - prometheus:/prometheus
    healthcheck:
      <<: *checks
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:9090/-/ready"]

  grafana:
    image: grafana/grafana:12.3.1
    restart: unless-stopped
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - ./deploy/grafana/provisioning/datasources:/etc/grafana/provisioning/datasources:ro
      - ./deploy/grafana/provisioning/dashboards:/etc/grafana/provisioning/dashboards:ro
      - ./deploy/grafana/dashboards:/etc/grafana/dashboards:ro
      - grafana:/var/lib/grafana
    environment:
      # Anyone on this machine may look, and nobody can log in: there is no default password to leave unchanged.
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_ANONYMOUS_ORG_ROLE: Viewer
      GF_AUTH_DISABLE_LOGIN_FORM: "true"
      GF_AUTH_BASIC_ENABLED: "false"
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/lift.json
    depends_on: [prometheus]
    healthcheck:
      <<: *checks
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:3000/api/health"]

volumes:
  kafka:
  prometheus:
  grafana:
