apiVersion: runtime.agentic-layer.ai/v1alpha1
kind: ToolGateway
metadata: { namespace: tool-gateway, name: main }
---
apiVersion: runtime.agentic-layer.ai/v1alpha1
kind: ToolRoute
metadata: { name: docs }
spec: { upstream: { external: { url: "https://mcp.example.com/mcp" } }, toolFilter: { deny: [get_secret] } }
---
apiVersion: toolplane.dev/v1alpha1
kind: ToolGrant
metadata: { name: hour }
spec: { route: docs, subjects: ["user:alice", "group:/on call"], expiresAt: "2030-01-01T01:00:00+01:00" }
---
apiVersion: toolplane.dev/v1alpha1
kind: ToolGrant
metadata: { name: year }
spec: { route: docs, subjects: ["user:alice"], expiresAt: "2031-01-01T00:00:00Z" }
---
apiVersion: toolplane.dev/v1alpha1
kind: ToolGrant
metadata: { name: over }
spec: { route: docs, subjects: ["user:late"], expiresAt: "2020-01-01T00:00:00Z" }
---
apiVersion: toolplane.dev/v1alpha1
kind: ToolGrant
metadata: { name: some }
spec: { route: docs, subjects: ["team:sre", "agent:bot"], tools: [get_secret, "a b", "*"] }
---
apiVersion: toolplane.dev/v1alpha1
kind: ToolGrant
metadata: { name: whole }
spec: { route: docs, subjects: ["agent:trusted", anonymous] }
---
apiVersion: toolplane.dev/v1alpha1
kind: AgentGrant
metadata: { name: bot }
spec: { agent: bot, subjects: ["user:*"] }
---
apiVersion: toolplane.dev/v1alpha1
kind: Team
metadata: { name: sre }
spec: { members: ["user:bob", "service_account:ci"] }
---
apiVersion: toolplane.dev/v1alpha1
kind: Block
metadata: { name: left }
spec: { subjects: ["user:eve"] }
