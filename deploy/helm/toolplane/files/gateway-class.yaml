# Not the default class: two defaults would have two operators claim each gateway that names none.
apiVersion: runtime.agentic-layer.ai/v1alpha1
kind: ToolGatewayClass
metadata:
  name: toolplane
spec:
  controller: toolplane.dev/controller
