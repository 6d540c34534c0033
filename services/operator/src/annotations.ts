/** On a Namespace or a ToolServer: the namespaces whose routes may publish it, or `*`. */
export const consentAnnotation = 'toolplane.dev/allow-routes-from'

export const defaultClassAnnotation = 'toolgatewayclass.kubernetes.io/is-default-class'
