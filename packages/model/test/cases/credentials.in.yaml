apiVersion: runtime.agentic-layer.ai/v1alpha1
kind: ToolGateway
metadata: { namespace: tool-gateway, name: main }
---
apiVersion: toolplane.dev/v1alpha1
kind: GatewayPolicy
metadata: { namespace: tool-gateway, name: main }
spec:
  credentials:
    - { name: key, secret: { name: api }, namespaces: [team-a], hosts: [api.example.com, "*.team-a.svc"] }
    - {
        name: legacy,
        file: legacy,
        namespaces: [team-a],
        hosts: [api.example.com],
        header: X-Key,
        allowInsecure: true,
      }
    - { name: corp, type: ca, secret: { name: corp }, namespaces: [team-a], hosts: ["*.example.com"] }
    - {
        name: client,
        type: clientCertificate,
        secret: { name: client },
        namespaces: [team-a],
        hosts: [api.example.com],
      }
---
apiVersion: runtime.agentic-layer.ai/v1alpha1
kind: ToolRoute
metadata: { namespace: team-a, name: everything }
spec: { upstream: { external: { url: "https://api.example.com/mcp" } } }
---
apiVersion: toolplane.dev/v1alpha1
kind: RoutePolicy
metadata: { namespace: team-a, name: everything }
spec:
  {
    upstreamAuth: { mode: credential, credential: key },
    tls: { caCredential: corp, clientCertificate: client },
  }
---
apiVersion: runtime.agentic-layer.ai/v1alpha1
kind: ToolRoute
metadata: { namespace: team-b, name: other-namespace }
spec: { upstream: { external: { url: "https://api.example.com/mcp" } } }
---
apiVersion: toolplane.dev/v1alpha1
kind: RoutePolicy
metadata: { namespace: team-b, name: other-namespace }
spec: { upstreamAuth: { mode: credential, credential: key } }
---
apiVersion: runtime.agentic-layer.ai/v1alpha1
kind: ToolRoute
metadata: { namespace: team-a, name: other-host }
spec: { upstream: { external: { url: "https://api.example.com.example.org/mcp" } } }
---
apiVersion: toolplane.dev/v1alpha1
kind: RoutePolicy
metadata: { namespace: team-a, name: other-host }
spec: { upstreamAuth: { mode: credential, credential: key } }
---
apiVersion: runtime.agentic-layer.ai/v1alpha1
kind: ToolRoute
metadata: { namespace: team-a, name: private-key-as-token }
spec: { upstream: { external: { url: "https://api.example.com/mcp" } } }
---
apiVersion: toolplane.dev/v1alpha1
kind: RoutePolicy
metadata: { namespace: team-a, name: private-key-as-token }
spec: { upstreamAuth: { mode: credential, credential: client } }
---
apiVersion: runtime.agentic-layer.ai/v1alpha1
kind: ToolRoute
metadata: { namespace: team-a, name: downgraded }
spec: { upstream: { external: { url: "http://api.example.com/mcp" } } }
---
apiVersion: toolplane.dev/v1alpha1
kind: RoutePolicy
metadata: { namespace: team-a, name: downgraded }
spec: { upstreamAuth: { mode: credential, credential: key } }
---
apiVersion: runtime.agentic-layer.ai/v1alpha1
kind: ToolRoute
metadata: { namespace: team-a, name: insecure-allowed }
spec: { upstream: { external: { url: "http://api.example.com/mcp" } } }
---
apiVersion: toolplane.dev/v1alpha1
kind: RoutePolicy
metadata: { namespace: team-a, name: insecure-allowed }
spec: { upstreamAuth: { mode: credential, credential: legacy } }
---
apiVersion: runtime.agentic-layer.ai/v1alpha1
kind: ToolRoute
metadata: { namespace: team-a, name: in-cluster }
spec: { upstream: { external: { url: "http://docs.team-a.svc/mcp" } } }
---
apiVersion: toolplane.dev/v1alpha1
kind: RoutePolicy
metadata: { namespace: team-a, name: in-cluster }
spec: { upstreamAuth: { mode: credential, credential: key } }
---
apiVersion: runtime.agentic-layer.ai/v1alpha1
kind: ToolRoute
metadata: { namespace: team-a, name: forward-outside }
spec: { upstream: { external: { url: "https://api.example.com/mcp" } } }
---
apiVersion: toolplane.dev/v1alpha1
kind: RoutePolicy
metadata: { namespace: team-a, name: forward-outside }
spec: { upstreamAuth: { mode: forward } }
---
apiVersion: runtime.agentic-layer.ai/v1alpha1
kind: ToolRoute
metadata: { namespace: team-a, name: tls-without-https }
spec: { upstream: { external: { url: "http://api.example.com/mcp" } } }
---
apiVersion: toolplane.dev/v1alpha1
kind: RoutePolicy
metadata: { namespace: team-a, name: tls-without-https }
spec: { tls: { caCredential: corp } }
---
apiVersion: runtime.agentic-layer.ai/v1alpha1
kind: ToolRoute
metadata: { namespace: team-a, name: provider-token }
spec: { upstream: { external: { url: "http://github.team-a.svc/mcp" } } }
---
apiVersion: toolplane.dev/v1alpha1
kind: RoutePolicy
metadata: { namespace: team-a, name: provider-token }
spec: { upstreamAuth: { mode: header, header: X-CAIPE-Provider-Token } }
