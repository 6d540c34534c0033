apiVersion: v2
name: toolplane
description: The control plane that decides which people and AI agents may call which MCP tools
type: application
version: 0.2.0
appVersion: 0.2.0
# The first with sidecar containers.
kubeVersion: ">=1.29.0-0"
