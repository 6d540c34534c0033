# Toolplane on one machine. See docs/install.md for the .env that it needs.
name: toolplane

x-confined: &confined
  restart: unless-stopped
  read_only: true
  user: "65532:65532"
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-toolplane: &toolplane
  <<: *confined
  image: toolplane:local
  build: ../..
  pull_policy: build
  healthcheck:
    test: [CMD, node, -e, "fetch('http://127.0.0.1:9090/readyz').then((answer) => process.exit(+!answer.ok))"]
    interval: 5s
    start_period: 2m

x-settings: &settings
  TOOLPLANE_MONITORING_ADDRESS: 127.0.0.1:9090
  TOOLPLANE_DRAIN_SECONDS: "0"

x-control: &control
  DATABASE_URL: postgres://toolplane@postgres:5432/toolplane
  PGPASSWORD: ${POSTGRES_TOOLPLANE_PASSWORD:?}
  NATS_URL: nats://nats:4222
  NATS_USER: control
  NATS_PASSWORD: ${NATS_CONTROL_PASSWORD:?}

x-openfga: &openfga
  <<: *confined
  image: openfga/openfga:v1.23.0
  networks: [inside]
  environment:
    OPENFGA_DATASTORE_ENGINE: postgres
    OPENFGA_DATASTORE_URI: postgres://openfga@postgres:5432/openfga
    OPENFGA_DATASTORE_PASSWORD: ${POSTGRES_OPENFGA_PASSWORD:?}
    OPENFGA_AUTHN_PRESHARED_KEYS: ${OPENFGA_TOKEN:?}

services:
  postgres:
    image: postgres:17
    restart: unless-stopped
    networks: [inside]
    environment:
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?run toolplane make-secrets > .env}
      POSTGRES_TOOLPLANE_PASSWORD: ${POSTGRES_TOOLPLANE_PASSWORD:?}
      POSTGRES_OPENFGA_PASSWORD: ${POSTGRES_OPENFGA_PASSWORD:?}
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1]
      interval: 2s
      start_period: 2m
    volumes:
      - postgres:/var/lib/postgresql/data
      - ../helm/toolplane/files/databases.sql:/docker-entrypoint-initdb.d/databases.sql:ro

  nats:
    image: nats:2.15.3
    restart: unless-stopped
    networks: [inside, probes]
    command: [--config, /etc/nats/nats.conf, --addr, 0.0.0.0, --port, "4222", --jetstream, --store_dir, /data]
    environment:
      NATS_CONTROL_PASSWORD: '"${NATS_CONTROL_PASSWORD:?}"'
      NATS_BRIDGE_PASSWORD: '"${NATS_BRIDGE_PASSWORD:?}"'
      NATS_GATEWAY_PASSWORD: '"${NATS_GATEWAY_PASSWORD:?}"'
      NATS_PROBER_PASSWORD: '"${NATS_PROBER_PASSWORD:?add the line that toolplane make-secrets prints for it to .env}"'
      NATS_TOOLSETS_PASSWORD: '"${NATS_TOOLSETS_PASSWORD:?add the line that toolplane make-secrets prints for it to .env}"'
    volumes:
      - nats:/data
      - ../helm/toolplane/files/nats.conf:/etc/nats/nats.conf:ro

  openfga-migrate:
    <<: *openfga
    restart: on-failure
    command: [migrate]
    depends_on:
      postgres: { condition: service_healthy }

  openfga:
    <<: *openfga
    command:
      - run
      - --http-addr=0.0.0.0:8080
      - --grpc-addr=127.0.0.1:8081
      - --authn-method=preshared
      - --playground-enabled=false
      - --metrics-enabled=false
      - --log-level=warn
    tmpfs: [/tmp]
    depends_on:
      openfga-migrate: { condition: service_completed_successfully }

  control:
    <<: *toolplane
    command: [serve, --only, route-service, tuple-syncer, config-publisher]
    networks: [inside, default]
    ports: ["127.0.0.1:8080:8080"]
    environment:
      <<: [*settings, *control]
      OPENFGA_URL: http://openfga:8080
      OPENFGA_TOKEN: ${OPENFGA_TOKEN:?}
      TOOLPLANE_SERVICE_SECRET: ${TOOLPLANE_SERVICE_SECRET:?}
      TOOLPLANE_API_ADDRESS: 0.0.0.0:8080
      TOOLPLANE_API_ISSUER: ${TOOLPLANE_ISSUER:?name your OpenID issuer in .env}
      TOOLPLANE_API_ISSUERS: ${TOOLPLANE_API_ISSUERS:-}
      TOOLPLANE_API_CLIENT_IDS: ${TOOLPLANE_API_CLIENT_IDS:-}
      TOOLPLANE_API_REQUIRED_CLAIMS: ${TOOLPLANE_API_REQUIRED_CLAIMS:-}
      TOOLPLANE_CONSOLE_URL: ${TOOLPLANE_CONSOLE_URL:-http://127.0.0.1:8080}
      TOOLPLANE_ADMINS: ${TOOLPLANE_ADMINS:?name an administrator in .env, such as user:alice}
      TOOLPLANE_GATEWAY_DEFAULTS: '{"auth": {"issuer": "${TOOLPLANE_ISSUER}", "audiences": ["tool-gateway"]}}'
      CAIPE_AGENT_CONTEXT_HMAC_SECRET: ${CAIPE_AGENT_CONTEXT_HMAC_SECRET:-}
      TOOLPLANE_CONSOLE_CLIENT_ID: ${TOOLPLANE_CONSOLE_CLIENT_ID:-}
      TOOLPLANE_CONSOLE_CLIENT_SECRET: ${TOOLPLANE_CONSOLE_CLIENT_SECRET:-}
      TOOLPLANE_CONSOLE_SCOPES: ${TOOLPLANE_CONSOLE_SCOPES:-}
      TOOLPLANE_CONSOLE_PARAMETERS: ${TOOLPLANE_CONSOLE_PARAMETERS:-}
      TOOLPLANE_DISCOVERY_URLS: ${TOOLPLANE_DISCOVERY_URLS:-}
      TOOLPLANE_CAIPE_TARGETS_URL: ${TOOLPLANE_CAIPE_TARGETS_URL:-}
      TOOLPLANE_CAIPE_TARGETS_TOKEN: ${TOOLPLANE_CAIPE_TARGETS_TOKEN:-}

  decision-logger:
    <<: *toolplane
    command: [serve, decision-logger]
    networks: [inside, default]
    environment:
      <<: [*settings, *control]
      TOOLPLANE_DECISION_RETENTION_DAYS: ${TOOLPLANE_DECISION_RETENTION_DAYS:-}
      TOOLPLANE_WEBHOOKS: ${TOOLPLANE_WEBHOOKS:-}
      TOOLPLANE_CONSOLE_URL: ${TOOLPLANE_CONSOLE_URL:-http://127.0.0.1:8080}

  catalog-prober:
    <<: *toolplane
    command: [serve, catalog-prober]
    networks: [probes, default]
    environment:
      <<: *settings
      NATS_URL: nats://nats:4222
      NATS_USER: prober
      NATS_PASSWORD: ${NATS_PROBER_PASSWORD:?add the line that toolplane make-secrets prints for it to .env}

  authz-bridge:
    <<: *toolplane
    command: [serve, authz-bridge]
    networks: [inside]
    environment:
      <<: *settings
      EXT_AUTHZ_GRPC_BIND: 0.0.0.0:9100
      # There is no other bridge to move to.
      TOOLPLANE_CONNECTION_AGE_SECONDS: "0"
      NATS_URL: nats://nats:4222
      NATS_USER: bridge
      NATS_PASSWORD: ${NATS_BRIDGE_PASSWORD:?}
      OPENFGA_URL: http://openfga:8080
      OPENFGA_TOKEN: ${OPENFGA_TOKEN:?}
      CAIPE_AGENT_CONTEXT_HMAC_SECRET: ${CAIPE_AGENT_CONTEXT_HMAC_SECRET:-}

  # It fetches the issuer's keys, so it is on `default` too. It checks each token itself.
  toolset-server:
    <<: *toolplane
    command: [serve, toolset-server]
    networks: [inside, default]
    stop_grace_period: 25s
    environment:
      <<: *settings
      NATS_URL: nats://nats:4222
      NATS_USER: toolsets
      NATS_PASSWORD: ${NATS_TOOLSETS_PASSWORD:?add the line that toolplane make-secrets prints for it to .env}
      TOOLPLANE_TOOLSET_BIND: 0.0.0.0:9200
      TOOLPLANE_TOOLSET_DIR: /var/lib/toolplane
      TOOLPLANE_GATEWAY_URLS: '{"tool-gateway/default": "http://gateway-agent:4000"}'
      CAIPE_AGENT_CONTEXT_HMAC_SECRET: ${CAIPE_AGENT_CONTEXT_HMAC_SECRET:-}
    volumes: ["toolsets:/var/lib/toolplane"]

  # It reaches the issuer and upstreams' authorization servers, so it is on `default` too.
  token-broker:
    <<: *toolplane
    command: [serve, token-broker]
    networks: [inside, default]
    stop_grace_period: 30s
    environment:
      <<: [*settings, *control]
      TOOLPLANE_BROKER_BIND: 0.0.0.0:8090
      TOOLPLANE_BROKER_KEYS: ${TOOLPLANE_BROKER_KEYS:?add the three TOOLPLANE_BROKER lines that one run of toolplane make-secrets prints to .env}
      TOOLPLANE_BROKER_ROOT_SECRET: ${TOOLPLANE_BROKER_ROOT_SECRET:?add the three TOOLPLANE_BROKER lines that one run of toolplane make-secrets prints to .env}

  release-applier:
    <<: *toolplane
    command: [serve, release-applier]
    networks: [inside]
    environment:
      <<: *settings
      TOOLPLANE_API: http://control:8080
      TOOLPLANE_SERVICE_SECRET: ${TOOLPLANE_SERVICE_SECRET:?}
      TOOLPLANE_RELEASE_PATH: /etc/toolplane/release
    volumes: ["./manifests:/etc/toolplane/release:ro"]

  # It holds the network that the proxy shares, and so its name and its port.
  gateway-agent:
    <<: *toolplane
    command: [serve, gateway-agent]
    networks:
      inside:
      default: { aliases: [agentgateway] }
    ports: ["127.0.0.1:4000:4000"]
    healthcheck:
      test: [CMD, test, -s, /var/lib/toolplane/config.json]
      interval: 1s
      start_period: 2m
    environment:
      <<: *settings
      NATS_URL: nats://nats:4222
      NATS_USER: gateway
      NATS_PASSWORD: ${NATS_GATEWAY_PASSWORD:?}
      TOOLPLANE_GATEWAY: tool-gateway/default
      TOOLPLANE_GATEWAY_URL: ${TOOLPLANE_GATEWAY_URL:-http://127.0.0.1:4000}
      TOOLPLANE_BRIDGE_ADDRESS: authz-bridge:9100
      TOOLPLANE_TOOLSET_ADDRESS: toolset-server:9200
      TOOLPLANE_BROKER_ADDRESS: token-broker:8090
      TOOLPLANE_BROKER_SECRET: ${TOOLPLANE_BROKER_SECRET:?add the three TOOLPLANE_BROKER lines that one run of toolplane make-secrets prints to .env}
      TOOLPLANE_CONFIG_ADDRESS: ${TOOLPLANE_CONFIG_ADDRESS:-}
      TOOLPLANE_PROXY_DIR: /var/lib/toolplane
      TOOLPLANE_PROXY_PORT: "4000"
      TOOLPLANE_PROXY_MARKER_PORT: "4001"
      TOOLPLANE_PROXY_STATS_ADDRESS: 127.0.0.1:15020
      TOOLPLANE_PROXY_READINESS_ADDRESS: 127.0.0.1:15021
    volumes: ["proxy-config:/var/lib/toolplane"]

  agentgateway:
    <<: *confined
    image: cr.agentgateway.dev/agentgateway:v1.5.0
    command: [-f, /var/lib/toolplane/config.json]
    network_mode: service:gateway-agent
    environment:
      SESSION_KEY: ${SESSION_KEY:?}
      CONNECTION_MIN_TERMINATION_DEADLINE: 2s
      CONNECTION_TERMINATION_DEADLINE: 45s
    stop_grace_period: 50s
    volumes: ["proxy-config:/var/lib/toolplane:ro"]
    # These are stopped after it, since the calls that it finishes need both.
    depends_on:
      gateway-agent: { condition: service_healthy, restart: true }
      authz-bridge: { condition: service_started }

networks:
  # The bridge believes what its caller says of a token, so MCP servers go on `default` and never here.
  inside: { internal: true }
  # The prober dials what routes name, so it shares a network with NATS, and none with the bridge or the other stores.
  probes: { internal: true }

volumes:
  postgres:
  nats:
  proxy-config:
  toolsets:
