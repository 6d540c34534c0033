# Every file here is applied when the release-applier starts. Routes that name no gateway get this one.
apiVersion: runtime.agentic-layer.ai/v1alpha1
kind: ToolGateway
metadata: { name: default, namespace: tool-gateway }
spec: {}
---
# At /mcp, each caller finds the tools that they may call on these routes. It grants nothing.
apiVersion: toolplane.dev/v1alpha1
kind: Toolset
metadata: { name: default, namespace: tool-gateway }
spec:
  toolGatewayRef: { name: default }
  routes: ["default/*"]
