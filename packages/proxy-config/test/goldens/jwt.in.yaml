gateway: tool-gateway/default
access:
  auth:
    {
      mode: jwt,
      issuer: "https://idp.example.com/realms/main",
      audiences: [tool-gateway],
      identityClaim: sub,
      groupsClaim: groups,
    }
  agentContext: required
  agentClients: {}
routes:
  - namespace: team-a
    name: docs
    serverId: team-a.docs
    fingerprint: aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa
    upstream: { url: "http://docs.team-a.svc.cluster.local:8080/mcp", transport: http }
    forwardBearer: true
  - namespace: team-a
    name: search
    serverId: Web_Search
    fingerprint: bbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbb
    upstream: { url: "https://mcp.example.com/v1/mcp?profile=$HOME&x=1", transport: http }
    forwardBearer: false
