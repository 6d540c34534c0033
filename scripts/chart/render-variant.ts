import { buildManifest, checkDocuments } from '@toolplane/manifests'
import {
  changesOfWrite,
  type FurtherIssuer,
  providerTokenHeader,
  type RouteTable,
  splitKey,
  World,
} from '@toolplane/model'
import { mcpRoutesOf, renderProxyConfig } from '@toolplane/proxy-config'
import {
  type GatewayApiObject,
  gatewayApiTypes,
  gatewayLabel,
  renderGatewayObjects,
  renderKeyBackends,
  renderProviders,
  renderRouteObjects,
  renderToolsetObjects,
} from '@toolplane/proxy-config/gateway-api'
import { cloneDeep, omit, pick } from 'es-toolkit'
import type { Unhash } from './express.ts'
import { Each } from './merge.ts'
import type { Variant } from './variants.ts'

// biome-ignore lint/suspicious/noExplicitAny: the manifests that are made of them are checked.
type Inputs = Record<string, any>

const urlOf = (inputs: Inputs, name: string): string =>
  `${inputs[`${name}.scheme`]}://${inputs[`${name}.host`]}${inputs[`${name}.port`].replace(/./, ':$&')}${inputs[`${name}.path`]}`

const withoutKeys = (issuers: FurtherIssuer[]) => issuers.map((one) => omit(one, ['jwksUrl']))

/** The inputs that follow from others. */
function completed(given: Inputs): Inputs {
  const headers = [...given.otherHeaders, ...(given.providerHeader ? [providerTokenHeader] : [])]
  return {
    jwksUrl: urlOf(given, 'jwks'),
    forwardHeaders: headers.sort(),
    issuerRules: withoutKeys(given.issuers),
    ...given,
  }
}

/** What the route service makes of a release with one target. */
function tableFor(inputs: Inputs): RouteTable {
  const { routingMode, mode, clientIds } = inputs
  const auth = pick(inputs, [
    'mode',
    'issuer',
    'jwksUrl',
    'audiences',
    'requiredClaims',
    'identityClaim',
    'groupsClaim',
    'issuers',
  ])
  const gateway = splitKey(inputs.toolGateway)
  const route = { name: inputs.name }
  const documents = [
    buildManifest('ToolGateway', gateway, {}),
    buildManifest('GatewayPolicy', gateway, {
      auth: mode === 'none' ? { mode } : { ...auth, ...(clientIds.length > 0 && { clientIds }) },
      routingMode,
      agentContext: inputs.agentContext,
      refusalStatus: JSON.parse(inputs.refusalStatus),
      agentClients: inputs.agentClients,
      corsOrigins: inputs.corsOrigins,
      callerHeaders: inputs.callerHeaders.map((name: string) => ({ name })),
      publicUrl: inputs['public.host'] ? urlOf(inputs, 'public') : undefined,
      signIn: inputs.scope ? { scopes: inputs.scope.split(' ') } : undefined,
      trustedUpstreams: ['*'],
    }),
    buildManifest('ToolRoute', route, { upstream: { external: { url: urlOf(inputs, 'upstream') } } }),
    buildManifest('RoutePolicy', route, {
      serverId: inputs.serverId,
      transport: inputs.sse ? 'sse' : 'http',
      upstreamAuth: {
        mode: inputs.upstreamAuth,
        header: inputs.upstreamAuth === 'header' ? providerTokenHeader : undefined,
      },
      forwardHeaders: inputs.forwardHeaders,
    }),
  ]
  const { manifests } = checkDocuments(
    documents.map((value) => ({ value: JSON.parse(JSON.stringify(value)) })),
  )
  const edits = manifests.map(({ object }) => ({ ref: object, object }))
  const changes = changesOfWrite(new World(), { edits, manager: 'helm' }, new Date(0))
  const objects = changes.flatMap(({ after }) => after ?? [])
  return World.of(1, objects).routeTable(inputs.toolGateway).table
}

/** What the gateway agent renders, but with no stream relay, and with keys that the proxy fetches itself. */
function staticFiles(table: RouteTable, { bridgeAddress, toolsetAddress, jwksUrl }: Inputs) {
  const addresses = { bridgeAddress, statsAddress: '127.0.0.1:15020', readinessAddress: '0.0.0.0:15021' }
  const config = renderProxyConfig(
    table,
    { port: 4000, markerPort: 4001, jwksFile: '', toolsetAddress, ...addresses },
    'chart',
  )
  const [route] = mcpRoutesOf(config)
  const text = JSON.stringify({ route, config }, (key, value) => (key === 'jwks' ? { url: jwksUrl } : value))
  const files = JSON.parse(text)
  files.config.binds[0].listeners[0].routes[0] = new Each('routes')
  return { 'static-route': files.route, 'static-config': files.config }
}

function gatewayApiFiles(given: RouteTable, { gateway, namespace, bridgeService, toolsetService }: Inputs) {
  // The chart adds each further issuer itself, as `gateway-api-issuer` gives the main one.
  const table = cloneDeep(given)
  const { access, routes } = table
  const auth = access?.auth.mode === 'none' ? undefined : access?.auth
  if (auth?.issuers) auth.issuers = withoutKeys(auth.issuers)
  const toolsets = toolsetService ? { host: toolsetService, port: 9200 } : undefined
  const site = { gateway, bridge: { host: bridgeService, port: 9100 }, toolsets }
  const whole = ({ kind, name, spec }: GatewayApiObject) => ({
    apiVersion: gatewayApiTypes[kind].apiVersion,
    kind,
    metadata: { name, namespace, labels: { [gatewayLabel]: gateway } },
    spec,
  })
  const objects = routes.flatMap((route) => (access ? renderRouteObjects(route, access, site) : []))
  return {
    'gateway-api-gateway': { objects: renderGatewayObjects(access, site).map(whole) },
    'gateway-api-toolsets': { objects: renderToolsetObjects(table, site).map(whole) },
    ...(access &&
      auth && {
        'gateway-api-issuer': {
          provider: renderProviders(access, site)[0],
          keys: renderKeyBackends(access, site).map(whole)[0],
        },
      }),
    'gateway-api-route': { objects: objects.map(whole) },
  }
}

/** What each file must give for a variant, and the inputs that it is given. */
export function renderVariant(variant: Variant, unhash: Unhash) {
  const given = completed(variant.inputs)
  const table = tableFor(given)
  const fingerprint = table.routes[0]?.fingerprint
  if (!fingerprint) throw new Error(`no route is served for ${JSON.stringify(given)}`)
  // The objects that went into the fingerprint, whose hash the chart must make too.
  const [, accessPrint = '', route = ''] = /^(\w+)(.*)$/.exec(unhash(fingerprint) ?? '') ?? []
  const hashed = { access: JSON.parse(unhash(accessPrint) ?? ''), route: JSON.parse(route) }
  const rendered = (given.routingMode === 'static' ? staticFiles : gatewayApiFiles)(table, given)
  const files: Record<string, { value: object; inputs: Inputs }> = {
    resolved: { value: hashed, inputs: given },
    fingerprint: { value: { fingerprint }, inputs: hashed },
  }
  const inputs = { ...given, fingerprint }
  for (const [file, value] of Object.entries(rendered)) files[file] = { value, inputs }
  return files
}
