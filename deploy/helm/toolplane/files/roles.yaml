# For the operator, by a ClusterRoleBinding. It writes the status only of objects that it cannot store.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: toolplane-operator
rules:
  - apiGroups: [runtime.agentic-layer.ai]
    resources:
      - toolroutes
      - toolservers
      - toolgateways
      - toolgatewayclasses
    verbs: [list, watch]
  - apiGroups: [runtime.agentic-layer.ai]
    resources:
      - toolroutes/status
      - toolgateways/status
    verbs: [patch]
  - apiGroups: [toolplane.dev]
    resources:
      - routepolicies
      - gatewaypolicies
      - toolsets
      - toolgrants
      - requestpolicies
      - agentgrants
      - teams
      - blocks
      - rolegrants
      - clusterrolegrants
    verbs: [list, watch]
  - apiGroups: [toolplane.dev]
    resources:
      - routepolicies/status
      - gatewaypolicies/status
      - toolsets/status
      - toolgrants/status
      - requestpolicies/status
      - agentgrants/status
      - teams/status
      - blocks/status
      - rolegrants/status
      - clusterrolegrants/status
    verbs: [patch]
  - apiGroups: [""]
    resources:
      - namespaces
      - services
    verbs: [list, watch]
  - apiGroups: [discovery.k8s.io]
    resources:
      - endpointslices
    verbs: [list, watch]
  - apiGroups: [""]
    resources:
      - events
    verbs: [create]
---
# For the operator, by a RoleBinding in each gateway namespace and nowhere else.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: toolplane-gateways
rules:
  - apiGroups: [apps]
    resources:
      - deployments
    verbs: [list, watch, create, update, delete]
  - apiGroups: [""]
    resources:
      - services
    verbs: [list, watch, create, update, delete]
---
# For the status writer, by a ClusterRoleBinding.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: toolplane-status-writer
rules:
  - apiGroups: [runtime.agentic-layer.ai]
    resources:
      - toolroutes
      - toolgateways
      - toolgatewayclasses
    verbs: [list, watch]
  - apiGroups: [runtime.agentic-layer.ai]
    resources:
      - toolroutes/status
      - toolgateways/status
      - toolgatewayclasses/status
    verbs: [patch]
  - apiGroups: [toolplane.dev]
    resources:
      - routepolicies
      - gatewaypolicies
      - toolsets
      - toolgrants
      - requestpolicies
      - agentgrants
      - teams
      - blocks
      - rolegrants
      - clusterrolegrants
    verbs: [list, watch]
  - apiGroups: [toolplane.dev]
    resources:
      - routepolicies/status
      - gatewaypolicies/status
      - toolsets/status
      - toolgrants/status
      - requestpolicies/status
      - agentgrants/status
      - teams/status
      - blocks/status
      - rolegrants/status
      - clusterrolegrants/status
    verbs: [patch]
  - apiGroups: [""]
    resources:
      - events
    verbs: [create]
---
# For both, by a RoleBinding in their own namespace.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: toolplane-leases
rules:
  - apiGroups: [coordination.k8s.io]
    resources:
      - leases
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources:
      - leases
    resourceNames: [toolplane-operator, toolplane-status-writer]
    verbs: [get, update]
