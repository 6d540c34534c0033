# Every file here is applied when the release-applier starts. Routes that name no gateway get this one.
apiVersion: runtime.agentic-layer.ai/v1alpha1
kind: ToolGateway
metadata: { name: default, namespace: tool-gateway }
spec: {}
