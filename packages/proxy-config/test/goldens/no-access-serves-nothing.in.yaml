gateway: tool-gateway/default
routes:
  - namespace: default
    name: docs
    serverId: docs
    fingerprint: aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa
    upstream: { url: "http://docs.example.com/mcp", transport: http }
    forwardBearer: true
