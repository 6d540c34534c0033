apiVersion: runtime.agentic-layer.ai/v1alpha1
kind: ToolGateway
metadata: { namespace: tool-gateway, name: main }
---
apiVersion: runtime.agentic-layer.ai/v1alpha1
kind: ToolRoute
metadata: { name: docs }
spec: { upstream: { external: { url: "https://mcp.example.com/mcp" } } }
---
apiVersion: runtime.agentic-layer.ai/v1alpha1
kind: ToolRoute
metadata: { namespace: team-a, name: docs }
spec: { upstream: { external: { url: "https://mcp.example.com/mcp" } } }
---
apiVersion: toolplane.dev/v1alpha1
kind: RoutePolicy
metadata: { namespace: team-a, name: docs }
spec: { serverId: docs }
---
apiVersion: runtime.agentic-layer.ai/v1alpha1
kind: ToolRoute
metadata: { namespace: mcp, name: docs }
spec: { upstream: { external: { url: "https://mcp.example.com/mcp" } } }
---
apiVersion: runtime.agentic-layer.ai/v1alpha1
kind: ToolRoute
metadata: { name: team-a.wiki }
spec: { upstream: { external: { url: "https://mcp.example.com/mcp" } } }
---
apiVersion: runtime.agentic-layer.ai/v1alpha1
kind: ToolRoute
metadata: { namespace: team-a, name: wiki }
spec: { upstream: { external: { url: "https://mcp.example.com/mcp" } } }
