import { limits } from '@toolplane/model'
import { page, table } from './markdown.ts'

type Limit = keyof typeof limits

/** Those that can shape an installation. The others only guard against hostile input. */
const chosen: Record<string, Partial<Record<Limit, string>>> = {
  'The API': {
    requestBytes: 'Size of a request',
    documentsPerApply: 'Documents in one apply',
    subjectsPerApply: 'Subjects and team members in one apply',
    objectBytes: 'Size of an object',
    membersPerTeam: 'Members of a Team',
    subjectsPerGrant: 'Subjects of a grant',
    requestsPerMinute: 'Requests a minute from one caller to one replica',
    anonymousRequestsPerMinute: 'Requests a minute from one address, without a valid token',
    openStreamsPerCaller: 'Event streams from one caller to one replica',
    webhooks: 'Webhooks',
  },
  'One route': {
    toolsPerRoute: 'Tools in its catalog',
    toolNameBytesPerRoute: "Size of those tools' names",
    sightedToolsPerRoute: "Tools that are known only from callers' lists",
    definitionsPerRoute: 'New definitions of tools, until someone refreshes the catalog',
    probeSeconds: 'Seconds for the server to list its tools to a probe',
    probeBytes: 'Size of that list',
    toolDefinitionBytes: "Size of a tool's definition that can be approved",
    globCharactersPerRoute: 'Characters in the distinct globs of its filter and grants',
    nameCharactersPerRoute: 'Characters in the distinct tool names there',
    grantedPairsPerRoute: "Each grant's subjects times its tool entries, summed",
    narrowGrantsPerRoute: 'Narrow grants',
    rateLimitsPerRoute: 'Rate limits',
  },
  Calls: {
    mcpBodyBytes: 'Size of a request',
    mcpResultBytes: 'Size of a result',
    toolsPerList: 'Tools in one list',
    groupsPerToken: "Groups in a caller's token",
    furtherIssuers: 'Issuers besides the main one',
    toolsetRequestsPerCaller: "One caller's requests in progress at one toolset server",
    parkedCallsPerCaller: "One caller's calls that wait there for an answer to an older server's question",
    toolsetStreams: 'Open streams at one toolset server',
  },
}

function written(name: Limit): string {
  const value = limits[name]

  if (!name.includes('Bytes')) return value.toLocaleString('en')
  return value < 2 ** 20 ? `${value / 2 ** 10} KiB` : `${value / 2 ** 20} MiB`
}

const introduction = `Check these limits when you plan a large installation. A request that exceeds one is refused whole, and the answer gives the figure.
After a 413, send less at once. After a 429, wait for \`Retry-After\` seconds.

[\`limits.ts\`](../packages/model/src/limits.ts) has every limit, including those that only guard against hostile input.

A route's limits keep one tenant from slowing the others. If a route reaches one, split the route, grant to Teams, or shorten its globs. A write
that only takes access away is always accepted.

\`toolplane apply\` does not count objects that are already stored towards the first three limits below. For a cluster admin, those
limits are also multiplied by the route service's heap, in units of ${written('heapBytesPerApply')}. To raise that heap, set
\`NODE_OPTIONS=--max-old-space-size=MEGABYTES\`.`

export const limitsPage = (): string =>
  page(
    'Limits',
    'limits.ts',
    introduction,
    ...Object.entries(chosen).flatMap(([heading, labels]) => [
      `## ${heading}`,
      table(
        ['Limit', 'Value'],
        Object.entries(labels).map(([name, label]) => [label, written(name as Limit)]),
      ),
    ]),
  )
