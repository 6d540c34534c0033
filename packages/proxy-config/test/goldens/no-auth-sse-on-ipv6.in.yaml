gateway: tool-gateway/default
access: { auth: { mode: none }, agentContext: required, agentClients: {} }
routes:
  - namespace: default
    name: legacy
    serverId: legacy
    fingerprint: aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa
    upstream: { url: "http://[2001:db8::1]:8000/sse", transport: sse }
    forwardBearer: false
