# yaml-language-server: $schema=../schemas/manifest.json
# alice may use the whole wiki, but through the agent she can only search it.
apiVersion: runtime.agentic-layer.ai/v1alpha1
kind: ToolGateway
metadata: { name: agents, namespace: tool-gateway }
---
# Tokens that were issued to this OAuth client are the agent's.
apiVersion: toolplane.dev/v1alpha1
kind: GatewayPolicy
metadata: { name: agents, namespace: tool-gateway }
spec:
  agentClients: { research-client: research-bot }
---
apiVersion: runtime.agentic-layer.ai/v1alpha1
kind: ToolRoute
metadata: { name: wiki }
spec:
  toolGatewayRef: { name: agents, namespace: tool-gateway }
  upstream:
    external: { url: "https://wiki.example.com/mcp" }
---
apiVersion: toolplane.dev/v1alpha1
kind: ToolGrant
metadata: { name: wiki-alice }
spec:
  route: wiki
  subjects: ["user:alice"]
---
apiVersion: toolplane.dev/v1alpha1
kind: ToolGrant
metadata: { name: wiki-research-bot }
spec:
  route: wiki
  subjects: ["agent:research-bot"]
  tools: ["search_*"]
---
apiVersion: toolplane.dev/v1alpha1
kind: AgentGrant
metadata: { name: research-bot }
spec:
  agent: research-bot
  subjects: ["user:alice"]
