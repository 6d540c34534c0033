// The schemas are here only as types: a client command must start without loading them.
import { idsClaimed } from '../routing/paths.ts'
import { gatewayKeyOf, serverIdOf, serverKeyOf } from '../routing/references.ts'
import type { Descriptor, TraitsOf } from './descriptor.ts'
import { agenticLayerApi, toolplaneApi } from './names.ts'
import type { Kind } from './specs.ts'
import type { StoredKind } from './stored.ts'

export const kinds = {
  ToolRoute: {
    apiVersion: agenticLayerApi,
    plural: 'toolroutes',
    namespaced: true,
    summary: 'Puts one MCP server behind a gateway. It is closed until someone is granted it.',
    writer: 'editor',
    defines: 'route',
    references: {
      // The empty key finds the routes that wait for a default gateway.
      gateway: (route) => gatewayKeyOf(route) ?? '',
      server: serverKeyOf,
      claim: (route) => idsClaimed(route, serverIdOf(route)),
    },
    tools: ({ toolFilter }) => ({
      'toolFilter.allow': toolFilter?.allow,
      'toolFilter.deny': toolFilter?.deny,
    }),
  },
  ToolServer: {
    apiVersion: agenticLayerApi,
    plural: 'toolservers',
    namespaced: true,
    summary:
      'An MCP server that routes can refer to. Its address is status.url if that is set, else the Service of its name, by port, path and transportType. The other fields are for the operator that runs it, which is not Toolplane.',
    writer: 'editor',
    defines: 'server',
    foreignStatus: true,
  },
  ToolGateway: {
    apiVersion: agenticLayerApi,
    plural: 'toolgateways',
    namespaced: true,
    summary:
      'A proxy that serves routes. In a cluster, env, envFrom and the two metadata fields shape its pods.',
    // A gateway decides which tokens count and where credentials go, whatever its namespace.
    writer: 'cluster admin',
    defines: 'gateway',
  },
  RoutePolicy: {
    apiVersion: toolplaneApi,
    plural: 'routepolicies',
    namespaced: true,
    summary: 'Holds the further settings of a route. It has the namespace and name of its route.',
    writer: 'editor',
    defines: 'route',
    restricts: 'route',
    tools: ({ rateLimits = [] }) =>
      Object.fromEntries(rateLimits.map(({ tools }, index) => [`rateLimits[${index}].tools`, tools])),
  },
  GatewayPolicy: {
    apiVersion: toolplaneApi,
    plural: 'gatewaypolicies',
    namespaced: true,
    summary:
      "How a gateway identifies callers and treats upstreams. It has the namespace and name of its gateway, and overrides the installation's default field by field.",
    writer: 'cluster admin',
    defines: 'gateway',
    restricts: 'gateway',
  },
  Toolset: {
    apiVersion: toolplaneApi,
    plural: 'toolsets',
    namespaced: true,
    summary:
      "One address for many routes, where each caller finds the tools that they may call. It grants nothing. The one with its gateway's namespace and name is at /mcp, and only a cluster admin writes that.",
    writer: 'editor',
    references: { gateway: (toolset) => gatewayKeyOf(toolset) ?? '' },
  },
  ToolGrant: {
    apiVersion: toolplaneApi,
    plural: 'toolgrants',
    namespaced: true,
    summary: 'Lets subjects call all or some tools of a route.',
    writer: 'editor',
    subjects: ['subjects'],
    onRoute: true,
    tools: ({ tools }) => ({ tools }),
    expires: true,
    gives: 'access',
  },
  RequestPolicy: {
    apiVersion: toolplaneApi,
    plural: 'requestpolicies',
    namespaced: true,
    summary: 'Says who may ask for some tools of a route, for how long, and who approves.',
    writer: 'editor',
    subjects: ['requesters', 'approvers'],
    onRoute: true,
    tools: ({ tools }) => ({ tools }),
  },
  AgentGrant: {
    apiVersion: toolplaneApi,
    plural: 'agentgrants',
    namespaced: false,
    summary: 'Lets people act through an agent.',
    writer: 'cluster admin',
    subjects: ['subjects'],
    references: { agent: ({ spec }) => spec?.agent },
    expires: true,
    gives: 'access',
  },
  Team: {
    apiVersion: toolplaneApi,
    plural: 'teams',
    namespaced: false,
    summary: 'A named set of people, service accounts and groups, granted as team:NAME.',
    writer: 'cluster admin',
    subjects: ['members'],
    defines: 'team',
  },
  Block: {
    apiVersion: toolplaneApi,
    plural: 'blocks',
    namespaced: false,
    summary: 'Cuts subjects off everywhere, whatever they are granted. Rollback and prune leave it alone.',
    writer: 'cluster admin',
    subjects: ['subjects'],
    global: true,
    restricts: 'everything',
    sticky: true,
  },
  RoleGrant: {
    apiVersion: toolplaneApi,
    plural: 'rolegrants',
    namespaced: true,
    summary: "Gives a role in the API, within the object's namespace.",
    writer: 'admin',
    subjects: ['subjects'],
    gives: 'role',
  },
  ClusterRoleGrant: {
    apiVersion: toolplaneApi,
    plural: 'clusterrolegrants',
    namespaced: false,
    summary: 'Gives a role in the API, in every namespace.',
    writer: 'cluster admin',
    subjects: ['subjects'],
    gives: 'role',
  },
} as const satisfies { [K in Kind]: Descriptor<K> }

/** What Toolplane stores for itself. */
export const internalKinds: { [K in Exclude<StoredKind, Kind>]: TraitsOf<K> } = {
  AccessRequest: {
    onRoute: true,
    references: { person: ({ spec }) => spec?.requester, request: ({ name }) => name },
  },
  AccountLink: { onRoute: true, references: { person: ({ spec }) => spec?.subject } },
  ToolCatalog: { defines: 'route', reroutes: ({ spec }) => !!(spec?.resolvesLocally ?? spec?.speaks) },
  GatewayDefaults: { defines: 'gateway', global: true },
}

export const kindNames = Object.keys(kinds) as [Kind, ...Kind[]]

export const isKind = (name: string): name is Kind => Object.hasOwn(kinds, name)
