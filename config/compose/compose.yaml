# docker compose -f config/compose/compose.yaml up --build
name: gateway

services:
  gateway:
    build: ../..
    restart: unless-stopped
    ports:
      - "${GATEWAY_HOST:-127.0.0.1}:8080:8080" # GATEWAY_HOST=0.0.0.0 lets other machines in
      - "127.0.0.1:8081:8081"
    environment:
      - OPENAI_API_KEY # passed on if set, and read only if `api_key_env` names it
    volumes:
      - ./gateway:/etc/gateway:ro # the folder: a mounted file goes stale when an editor replaces it
      - state:/var/lib/gateway # for captures, and for the usage file if you do without Valkey
    read_only: true
    tmpfs: [/tmp] # the tokenizer for Chinese reads its vocabulary from a file
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    stop_grace_period: 35s # above shutdown_seconds
    depends_on:
      valkey: {condition: service_healthy}

  valkey:
    image: valkey/valkey:9.1-alpine
    restart: unless-stopped
    command: [valkey-server, --appendonly, "yes"] # so that a restart does not forget what is spent
    volumes:
      - valkey:/data
    healthcheck:
      test: [CMD, valkey-cli, ping]
      interval: 5s

  prometheus:
    image: prom/prometheus:v3.5.0
    restart: unless-stopped
    ports:
      - "127.0.0.1:9090:9090"
    volumes:
      - ./prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ../prometheus/alerts.yml:/etc/prometheus/alerts.yml:ro
      - prometheus:/prometheus

  grafana:
    image: grafana/grafana:12.3.1
    restart: unless-stopped
    ports:
      - "127.0.0.1:3000:3000"
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:-admin}
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/gateway.json
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
      GF_ANALYTICS_CHECK_FOR_PLUGIN_UPDATES: "false"
      GF_NEWS_NEWS_FEED_ENABLED: "false"
      GF_PLUGINS_PREINSTALL_DISABLED: "true"
    volumes:
      - ../grafana/provisioning/datasources:/etc/grafana/provisioning/datasources:ro
      - ../grafana/provisioning/dashboards:/etc/grafana/provisioning/dashboards:ro
      - ../grafana/dashboard.json:/etc/grafana/dashboards/gateway.json:ro
      - grafana:/var/lib/grafana

volumes:
  state:
  valkey:
  prometheus:
  grafana:
