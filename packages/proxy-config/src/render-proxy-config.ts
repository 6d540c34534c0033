import type { RouteTable } from '@toolplane/model'
import { markerPath, type ProxyConfig } from './proxy-config.ts'
import type { ProxySite } from './proxy-site.ts'
import { frontendPolicies, renderListener } from './render-listener.ts'
import { renderRoute } from './render-route.ts'
import { renderSharedPolicies } from './render-shared-policies.ts'
import { serialiseProxyConfig } from './serialise.ts'

/** The proxy swaps its config whole, so when it answers with `marker` it serves every route rendered here. */
export function renderProxyConfig(
  { gateway, access, routes }: RouteTable,
  site: ProxySite,
  marker: string,
): ProxyConfig {
  const served = access ? routes.flatMap((route) => renderRoute(route, access, site) ?? []) : []
  return {
    // The admin listener asks for no credentials, and can rewrite the file or stop the proxy.
    config: { adminAddr: 'off', statsAddr: site.statsAddress, readinessAddr: site.readinessAddress },
    frontendPolicies,
    policies: renderSharedPolicies(access, site),
    binds: [
      { port: site.port, listeners: [renderListener({ gateway, access }, served, site)] },
      {
        port: site.markerPort,
        listeners: [
          {
            name: 'marker',
            protocol: 'HTTP',
            routes: [
              {
                name: 'marker',
                matches: [{ path: { exact: markerPath } }],
                policies: { directResponse: { status: 200, body: marker } },
              },
            ],
          },
        ],
      },
    ],
  }
}

/** Gives the text of the proxy's file. */
export const configText = (table: RouteTable, site: ProxySite, marker: string) =>
  `${serialiseProxyConfig(renderProxyConfig(table, site, marker))}\n`
