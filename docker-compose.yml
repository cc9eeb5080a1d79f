# The whole system on one machine. It needs three values in .env: see docs/deployment.md.
name: clustknn

x-settings: &settings
  CLUSTKNN_KAFKA_BOOTSTRAP: kafka:19092
  CLUSTKNN_REDIS_URL: redis://redis:6379/0
  CLUSTKNN_SCALE: ${CLUSTKNN_SCALE:?set it in .env to your lowest and highest rating, such as 1,5}
  CLUSTKNN_METRICS_HOST: 0.0.0.0
  CLUSTKNN_LOG_FORMAT: json
  # These are passed on where .env or the shell sets them.
  CLUSTKNN_TOPIC:
  CLUSTKNN_NAMESPACE:
  CLUSTKNN_PARTITIONS:
  CLUSTKNN_ALGORITHM:
  CLUSTKNN_CLUSTERS:
  CLUSTKNN_NEIGHBOURS:
  CLUSTKNN_TOP_N:
  CLUSTKNN_RECLUSTER_INTERVAL:

x-common: &common
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  logging:
    driver: local # rotates, which Docker's default does not

x-service: &service
  <<: *common
  build:
    context: .
    dockerfile: deploy/Dockerfile
  environment: *settings
  volumes: ["cache:/var/cache/clustknn"]
  stop_grace_period: 30s
  depends_on:
    kafka: { condition: service_healthy }
    redis: { condition: service_healthy }

x-checks: &checks
  interval: 10s
  timeout: 10s
  retries: 3
  start_period: 2m

x-fetch: &fetch "import sys, urllib.request; urllib.request.urlopen(sys.argv[1])"

services:
  kafka:
    <<: *common
    image: apache/kafka:4.2.0
    ports: ["127.0.0.1:9092:9092"]
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: HOST://:9092,INTERNAL://:19092,CONTROLLER://localhost:9093
      KAFKA_ADVERTISED_LISTENERS: HOST://127.0.0.1:9092,INTERNAL://kafka:19092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: HOST:PLAINTEXT,INTERNAL:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: INTERNAL
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0
      KAFKA_OFFSETS_TOPIC_NUM_PARTITIONS: 1
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_NUM_PARTITIONS: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
      KAFKA_SHARE_COORDINATOR_STATE_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_SHARE_COORDINATOR_STATE_TOPIC_MIN_ISR: 1
    volumes: ["kafka:/var/lib/kafka/data"]
    stop_grace_period: 1m
    healthcheck:
      <<: *checks
      test: [CMD, /opt/kafka/bin/kafka-topics.sh, --bootstrap-server, "kafka:19092", --list]

  redis:
    <<: *common
    image: redis:8.8.2
    user: redis
    command:
      - redis-server
      - --appendonly
      - "yes"
      - --rdbcompression
      - "no"
      - --maxmemory-policy
      - noeviction
      - --maxmemory
      - ${REDIS_MAXMEMORY:-2gb}
    ports: ["127.0.0.1:6379:6379"]
    volumes: ["redis:/data"]
    stop_grace_period: 1m
    healthcheck:
      <<: *checks
      test: [CMD, redis-cli, -e, ping] # -e: an error reply, as while it loads, is a failure

  consumer:
    <<: *service
    command: [consumer]
    healthcheck:
      <<: *checks
      test: [CMD, python, -c, *fetch, "http://127.0.0.1:9401/metrics"]

  recluster:
    <<: *service
    command: [recluster]
    healthcheck:
      <<: *checks
      test: [CMD, python, -c, *fetch, "http://127.0.0.1:9402/metrics"]

  scorer:
    <<: *service
    command: [scorer]
    healthcheck:
      <<: *checks
      test: [CMD, python, -c, *fetch, "http://127.0.0.1:9403/metrics"]

  api:
    <<: *service
    command: [api]
    environment:
      <<: *settings
      CLUSTKNN_API_HOST: 0.0.0.0
      CLUSTKNN_API_TOKEN: ${CLUSTKNN_API_TOKEN:?set it in .env to a long random string}
    ports: ["127.0.0.1:8080:8080"]
    healthcheck:
      <<: *checks
      test: [CMD, python, -c, *fetch, "http://127.0.0.1:8080/readyz"]

  prometheus:
    <<: *common
    image: prom/prometheus:v3.13.1
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ./deploy/prometheus:/etc/prometheus:ro
      - prometheus:/prometheus
    healthcheck:
      <<: *checks
      test: [CMD, promtool, check, ready]

  grafana:
    <<: *common
    image: grafana/grafana:13.1.0
    ports: ["127.0.0.1:3000:3000"]
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?set it in .env to a password for the user admin}
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/clustknn.json
      GF_ANALYTICS_REPORTING_ENABLED: "false"
    volumes:
      - ./deploy/grafana/provisioning/datasources:/etc/grafana/provisioning/datasources:ro
      - ./deploy/grafana/provisioning/dashboards:/etc/grafana/provisioning/dashboards:ro
      - ./deploy/grafana/dashboards:/etc/grafana/dashboards:ro
      - grafana:/var/lib/grafana
    depends_on:
      prometheus: { condition: service_started }
    healthcheck:
      <<: *checks
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:3000/api/health"]

volumes:
  kafka:
  redis:
  cache:
  prometheus:
  grafana:
