gateway: tool-gateway/default
access:
  auth:
    {
      mode: jwt,
      issuer: "https://idp.example.com",
      audiences: [tool-gateway],
      identityClaim: sub,
      groupsClaim: groups,
    }
  agentContext: required
  agentClients: {}
  publicUrl: https://mcp.example.com
  corsOrigins: ["https://app.example.com"]
routes:
  - namespace: team-a
    name: github
    serverId: github
    fingerprint: "aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa"
    upstream: { url: "http://github.team-a.svc:8080/mcp", transport: http }
    forwardBearer: false
    bearerFrom: x-caipe-provider-token
  - namespace: team-a
    name: search
    serverId: team-a.search
    fingerprint: "bbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbb"
    upstream: { url: "https://search.example.com/mcp", transport: http }
    forwardBearer: false
    credential: { name: search, file: search/token, header: x-api-key, prefix: "" }
    tls:
      caCredential: { name: corp, file: corp/ca.crt }
      clientCertificate: { name: gateway, file: gateway/tls.crt, keyFile: gateway/tls.key }
