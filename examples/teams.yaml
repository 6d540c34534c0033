# yaml-language-server: $schema=../schemas/manifest.json
# Two teams on one server: support reads, and SRE may use every tool that the filter leaves.
apiVersion: runtime.agentic-layer.ai/v1alpha1
kind: ToolRoute
metadata: { name: tickets, namespace: support }
spec:
  upstream:
    external: { url: "https://tickets.example.com/mcp" }
  toolFilter:
    deny: ["delete_*"]
---
apiVersion: toolplane.dev/v1alpha1
kind: Team
metadata: { name: support }
spec:
  members: ["user:alice"]
---
apiVersion: toolplane.dev/v1alpha1
kind: ToolGrant
metadata: { name: readers, namespace: support }
spec:
  route: tickets
  subjects: ["team:support"]
  tools: ["get_*", "list_*"]
---
# A group needs no object: it is a value of the token's groups claim.
apiVersion: toolplane.dev/v1alpha1
kind: ToolGrant
metadata: { name: sre, namespace: support }
spec:
  route: tickets
  subjects: ["group:sre"]
  reason: On-call duty
---
# The support team manages the routes and grants of its own namespace.
apiVersion: toolplane.dev/v1alpha1
kind: RoleGrant
metadata: { name: owners, namespace: support }
spec:
  subjects: ["team:support"]
  role: editor
