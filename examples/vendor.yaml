# yaml-language-server: $schema=../schemas/manifest.json
# A vendor's server, called with a key that callers never see. A tool that is new or changed waits for approval.
# The route is not Ready until the key is in the gateway's credentials directory, as the file search-key.
apiVersion: runtime.agentic-layer.ai/v1alpha1
kind: ToolGateway
metadata: { name: vendors, namespace: tool-gateway }
---
apiVersion: toolplane.dev/v1alpha1
kind: GatewayPolicy
metadata: { name: vendors, namespace: tool-gateway }
spec:
  credentials:
    - name: search
      file: search-key
      namespaces: [default]
      hosts: [search.example.com]
---
apiVersion: runtime.agentic-layer.ai/v1alpha1
kind: ToolRoute
metadata: { name: search }
spec:
  toolGatewayRef: { name: vendors, namespace: tool-gateway }
  upstream:
    external: { url: "https://search.example.com/mcp" }
---
apiVersion: toolplane.dev/v1alpha1
kind: RoutePolicy
metadata: { name: search }
spec:
  upstreamAuth: { mode: credential, credential: search }
  pinTools: true
---
apiVersion: toolplane.dev/v1alpha1
kind: ToolGrant
metadata: { name: search-everyone }
spec:
  route: search
  subjects: ["user:*"]
