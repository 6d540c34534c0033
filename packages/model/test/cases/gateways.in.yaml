apiVersion: runtime.agentic-layer.ai/v1alpha1
kind: ToolGateway
metadata: { namespace: edge, name: open }
---
apiVersion: toolplane.dev/v1alpha1
kind: GatewayPolicy
metadata: { namespace: edge, name: open }
spec: { auth: { mode: none }, allowedNamespaces: [edge] }
---
apiVersion: runtime.agentic-layer.ai/v1alpha1
kind: ToolGateway
metadata: { namespace: edge, name: guarded }
spec: { guardrails: [{ name: pii }] }
---
apiVersion: runtime.agentic-layer.ai/v1alpha1
kind: ToolRoute
metadata: { namespace: edge, name: open }
spec: { upstream: { external: { url: "https://mcp.example.com/mcp" } }, toolGatewayRef: { name: open } }
---
apiVersion: runtime.agentic-layer.ai/v1alpha1
kind: ToolRoute
metadata: { name: outsider }
spec:
  {
    upstream: { external: { url: "https://mcp.example.com/mcp" } },
    toolGatewayRef: { name: open, namespace: edge },
  }
---
apiVersion: runtime.agentic-layer.ai/v1alpha1
kind: ToolRoute
metadata: { namespace: edge, name: guarded }
spec: { upstream: { external: { url: "https://mcp.example.com/mcp" } }, toolGatewayRef: { name: guarded } }
---
apiVersion: runtime.agentic-layer.ai/v1alpha1
kind: ToolRoute
metadata: { name: no-default }
spec: { upstream: { external: { url: "https://mcp.example.com/mcp" } } }
