import { gatewayHeader, gatewayToolsetPath, toolsetsPath } from '@toolplane/model'
import { plainBackend } from './plain-backend.ts'
import type { ProxyJwtAuth, ProxyToolsetsRoute } from './proxy-config.ts'

/** One route for all of a gateway's Toolsets, so that a change to one needs no reload. */
export const renderToolsets = (
  gateway: string,
  host: string,
  jwtAuth?: ProxyJwtAuth,
): ProxyToolsetsRoute => ({
  name: 'toolsets',
  matches: [
    { path: { exact: gatewayToolsetPath } },
    { path: { exact: `${gatewayToolsetPath}/` } },
    { path: { pathPrefix: toolsetsPath } },
  ],
  policies: {
    ...(jwtAuth && { jwtAuth }),
    backendAuth: { passthrough: {} },
    requestHeaderModifier: { set: { [gatewayHeader]: gateway } },
  },
  backends: plainBackend(host),
})
