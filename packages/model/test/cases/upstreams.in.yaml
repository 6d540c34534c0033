apiVersion: runtime.agentic-layer.ai/v1alpha1
kind: ToolGateway
metadata: { namespace: tool-gateway, name: main }
---
apiVersion: runtime.agentic-layer.ai/v1alpha1
kind: ToolServer
metadata: { namespace: team-a, name: plain }
spec: { image: example }
---
apiVersion: runtime.agentic-layer.ai/v1alpha1
kind: ToolServer
metadata: { namespace: team-a, name: events }
spec: { image: example, transportType: sse, port: 9000 }
---
apiVersion: runtime.agentic-layer.ai/v1alpha1
kind: ToolServer
metadata: { namespace: team-a, name: reported }
spec: { image: example }
status: { url: "https://elsewhere.example.com/mcp" }
---
apiVersion: runtime.agentic-layer.ai/v1alpha1
kind: ToolRoute
metadata: { namespace: team-a, name: plain }
spec: { upstream: { toolServerRef: { name: plain } } }
---
apiVersion: runtime.agentic-layer.ai/v1alpha1
kind: ToolRoute
metadata: { namespace: team-a, name: events }
spec: { upstream: { toolServerRef: { name: events } } }
---
apiVersion: runtime.agentic-layer.ai/v1alpha1
kind: ToolRoute
metadata: { namespace: team-a, name: reported }
spec: { upstream: { toolServerRef: { name: reported } } }
---
apiVersion: runtime.agentic-layer.ai/v1alpha1
kind: ToolRoute
metadata: { namespace: team-a, name: missing }
spec: { upstream: { toolServerRef: { name: missing } } }
---
apiVersion: runtime.agentic-layer.ai/v1alpha1
kind: ToolRoute
metadata: { name: odd }
spec: { upstream: { external: { url: "http://bücher.example/a b?k=$V#part" } } }
---
apiVersion: runtime.agentic-layer.ai/v1alpha1
kind: ToolRoute
metadata: { name: legacy }
spec: { upstream: { external: { url: "https://mcp.example.com/sse" } } }
---
apiVersion: runtime.agentic-layer.ai/v1alpha1
kind: ToolRoute
metadata: { name: loopback }
spec: { upstream: { external: { url: "http://127.1:8000/mcp" } } }
