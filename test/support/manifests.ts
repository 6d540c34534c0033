import { defaultNamespace, type Kind, kinds, splitKey } from '@toolplane/model'

/** `key` is `namespace/name`, or a name alone in the default namespace. */
export function named(key: string) {
  const { namespace, name } = splitKey(key)
  return { namespace: namespace || defaultNamespace, name }
}

export const manifest = (kind: Kind, key: string, spec: object = {}) => ({
  apiVersion: kinds[kind].apiVersion,
  kind,
  metadata: kinds[kind].namespaced ? named(key) : { name: key },
  spec,
})

export const route = (key: string, url: string, spec = {}) =>
  manifest('ToolRoute', key, { upstream: { external: { url } }, ...spec })

/** `routeName` is of a route in the grant's own namespace. */
export const grant = (key: string, routeName: string, subjects: string[], spec = {}) =>
  manifest('ToolGrant', key, { route: routeName, subjects, ...spec })

export const team = (name: string, members: string[]) => manifest('Team', name, { members })
