gateway: tool-gateway/default
access:
  auth:
    {
      mode: optional,
      issuer: "https://idp.example.com",
      audiences: [one, two],
      identityClaim: email,
      groupsClaim: roles,
    }
  agentContext: optional
  agentClients: { triage-client: triage-bot }
routes:
  - namespace: default
    name: docs
    serverId: docs
    fingerprint: aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa
    upstream: { url: "http://docs.example.com/mcp", transport: http }
    forwardBearer: false
