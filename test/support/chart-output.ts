import { renderProxyConfig } from '@toolplane/proxy-config'
import {
  renderGatewayObjects,
  renderRouteObjects,
  renderToolsetObjects,
} from '@toolplane/proxy-config/gateway-api'
import { sortBy } from 'es-toolkit'
import { expect } from 'vitest'

/** The one difference: with no agent, the proxy fetches the keys itself. */
export function expectAgentsConfig(release) {
  const table = release.routeTable()
  const site = {
    port: 4000,
    markerPort: 4001,
    bridgeAddress: 'rel-authz-bridge.tools.svc.cluster.local:9100',
    toolsetAddress:
      release.one('Service', 'toolset-server') && 'rel-toolset-server.tools.svc.cluster.local:9200',
    statsAddress: '127.0.0.1:15020',
    readinessAddress: '0.0.0.0:15021',
  }
  const wanted = JSON.stringify(renderProxyConfig(table, site, 'chart'), (key, value) =>
    key === 'jwks' ? { url: table.access.auth.jwksUrl } : value,
  )
  expect(release.proxyFile()).not.toContain('$')
  expect(JSON.parse(release.proxyFile())).toEqual(JSON.parse(wanted))
}

export function expectPublishersObjects(release) {
  const { gateway, access, routes } = release.routeTable()
  const toolsets = release.one('Service', 'toolset-server') && { host: 'rel-toolset-server', port: 9200 }
  const site = {
    gateway: 'rel-agentgateway-proxy',
    bridge: { host: 'rel-authz-bridge', port: 9100 },
    toolsets,
  }
  const wanted = [
    ...renderGatewayObjects(access, site),
    ...renderToolsetObjects({ gateway, access }, site),
    ...routes.flatMap((route) => renderRouteObjects(route, access, site)),
  ]
  const rendered = release.objects
    .filter(({ metadata }) => metadata.labels?.['toolplane.dev/gateway'] === site.gateway)
    .map(({ kind, metadata, spec }) => ({ kind, name: metadata.name, spec }))
  expect(sortBy(rendered, ['kind', 'name'])).toEqual(sortBy(wanted, ['kind', 'name']))
}
