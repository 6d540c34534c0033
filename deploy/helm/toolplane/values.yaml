# Build it from the Dockerfile and push it to a registry of yours. The tag defaults to the chart's appVersion.
image:
  repository: toolplane
  tag: ""
imagePullSecrets: []
logLevel: info

# How the gateway tells who is calling. Give an issuer, or choose mode none.
auth:
  # jwt, optional (a request with no token is `anonymous`) or none (everyone has every route).
  mode: jwt
  issuer: ""
  jwksUrl: ""
  audiences: [tool-gateway]
  identityClaim: sub
  groupsClaim: groups
  # For Cognito: the clients whose access tokens need no audience.
  clientIds: []
  # Claims that a token must have, such as {hd: [example.com]}.
  requiredClaims: {}
  # Further issuers, whose subjects carry their names:
  #   - {name: cluster, issuer: https://kubernetes.default.svc.cluster.local, audiences: [tool-gateway], inCluster: true}
  issuers: []

# Tokens for the API. Each empty field is taken from `auth`. No gateway may share the audience.
api:
  audience: toolplane-api
  issuer: ""
  jwksUrl: ""
  identityClaim: ""
  groupsClaim: ""
  requiredClaims: {}
  # As in `auth`, but never taken from there.
  clientIds: []
  issuers: []
  # Where people's browsers reach the console, such as https://toolplane.example.com. Linked accounts need it.
  consoleUrl: ""
  # The public client, at that issuer, that the console and `toolplane login` sign in with.
  consoleClientId: ""
  # What they ask the issuer for. See docs/identity-providers.md.
  consoleScopes: ""
  consoleParameters: ""
  # The Secret with that client's secret, for an issuer that has no public clients.
  consoleClientSecret: { name: "", key: clientSecret }

# Lets Toolplane's pods fetch the cluster's keys, for an `inCluster` issuer that is in a GatewayPolicy and not in these values.
clusterKeys: false

# How long the decision log is kept. 0 keeps it for ever.
decisionRetentionDays: 90

# The Secret that lists where to send changes, decisions and requests. Restart decision-logger after you change it.
webhooks:
  existingSecret: { name: "", key: TOOLPLANE_WEBHOOKS }

# Who administers the API, such as user:alice or group:platform.
admins: []

# Grants, teams and any other Toolplane manifests. One that a later release leaves out is deleted, unless it is a Block.
manifests: []

global:
  agentgateway:
    # False installs the control plane with no gateway of its own.
    enabled: true
    # static, or gateway-api where agentgateway's controller runs.
    routingMode: static
    # The Gateway's port in gateway-api mode. In static mode it is 4000.
    proxyPort: 8080
    static:
      # CAIPE's names for the fields of `auth`, which they replace when enabled.
      jwtAuth:
        enabled: false
    knowledgeBaseTarget:
      enabled: false
    # Each is served at /mcp/<id>:
    #   - id: github
    #     host: "github-mcp.{{ .Release.Namespace }}.svc.cluster.local"
    #     port: 8000
    extraMcpTargets: []

gateway:
  # The rest of its GatewayPolicy: agentClients, trustedUpstreams, credentials and so on.
  policy: {}
  # The Toolset at /mcp. It grants nothing, and needs toolsetServer.
  toolset:
    enabled: true
    # Globs on namespace/name. Default: the release's namespace, as NAMESPACE/*, and the chart's targets.
    # routes: ["platform/*", "team-a/github"]
    # Offers search_tools and call_tool in place of the list.
    search: false
  # For gateway-api mode.
  className: agentgateway
  serviceType: ClusterIP
  # The rest is for static mode.
  image: cr.agentgateway.dev/agentgateway:v1.5.0
  # A pod that is told to stop takes new calls for 10 s more, and then gives those that still run this long.
  drainSeconds: 45
  replicas: 2
  resources:
    requests: { cpu: 100m, memory: 128Mi }
  agentResources:
    requests: { cpu: 20m, memory: 128Mi }

# Each service also takes `env`, a map of further settings, and nodeSelector, tolerations and affinity.
routeService:
  replicas: 2
  resources:
    requests: { cpu: 100m, memory: 256Mi }
catalogProber:
  replicas: 2
  resources:
    requests: { cpu: 20m, memory: 128Mi }
decisionLogger:
  replicas: 2
  resources:
    requests: { cpu: 50m, memory: 192Mi }
authzBridge:
  replicas: 2
  resources:
    requests: { cpu: 250m, memory: 256Mi }
# It serves the Toolsets of every gateway, the operator's included.
toolsetServer:
  enabled: true
  replicas: 2
  resources:
    requests: { cpu: 250m, memory: 256Mi }
# It holds people's tokens for routes with linked accounts.
tokenBroker:
  enabled: true
  # Secrets in the release's namespace that hold OAuth clients' secrets, besides those that gateway.policy names.
  clientSecrets: []
  replicas: 2
  resources:
    requests: { cpu: 20m, memory: 192Mi }
tupleSyncer:
  replicas: 2
  resources:
    requests: { cpu: 50m, memory: 256Mi }
configPublisher:
  replicas: 2
  resources:
    requests: { cpu: 50m, memory: 128Mi }
releaseApplier:
  resources:
    requests: { cpu: 10m, memory: 96Mi }
statusWriter:
  replicas: 2
  resources:
    requests: { cpu: 20m, memory: 128Mi }

# The operator and the status writer. They need cluster-wide rights, and agentic-layer's four Tool CRDs.
operator:
  enabled: false
  # Installs the CRDs of toolplane.dev, which stay after an uninstall.
  crds: false
  # Where ToolGateways are run. They must exist, and cannot include the release's own.
  gatewayNamespaces: [tool-gateway]
  replicas: 2
  resources:
    requests: { cpu: 50m, memory: 128Mi }

secrets:
  # Empty: a Job makes <release>-secrets once. `toolplane make-secrets` prints the keys that it must have.
  existingSecret: ""

# A ConfigMap with `ca.crt`, trusted beside the public CAs for Postgres, NATS, OpenFGA and the issuer.
# With the operator, each gateway namespace needs one of this name too.
caConfigMap: ""

# The Secret with CAIPE_AGENT_CONTEXT_HMAC_SECRET, which turns on signed agent contexts.
agentContext:
  existingSecret: { name: "", key: CAIPE_AGENT_CONTEXT_HMAC_SECRET }

# The admin endpoints of other agentgateways, whose targets can then be discovered.
discovery:
  urls: []

# Follows CAIPE's list of MCP servers.
caipe:
  targetsUrl: ""
  pollSeconds: 5
  existingSecret: { name: "", key: AGENTGATEWAY_TARGETS_TOKEN }

networkPolicy:
  enabled: true
  # NetworkPolicy peers that may scrape /metrics, and read the gateway's /config from another namespace.
  monitoringFrom: []
  configFrom: []

# The three stores have one replica each, for a trial. Your own need secrets.existingSecret.
postgres:
  # False takes DATABASE_URL from the Secret.
  enabled: true
  image: postgres:17
  storage: 10Gi
  storageClassName: ""
  resources:
    requests: { cpu: 100m, memory: 256Mi }
nats:
  # Your own servers, with the accounts of files/nats.conf, in place of the chart's.
  url: ""
  streamReplicas: 1
  image: nats:2.15.3
  storage: 5Gi
  storageClassName: ""
  resources:
    requests: { cpu: 50m, memory: 128Mi }
openfga:
  # Your own, in place of the chart's. The chart's needs the chart's Postgres.
  url: ""
  storeName: toolplane
  image: openfga/openfga:v1.23.0
  resources:
    requests: { cpu: 100m, memory: 128Mi }
