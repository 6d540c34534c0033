import { json } from '../protocol/json-text.ts'

/** Stands in for the tools of a route until the caller has linked their account there. */
export const linkTool = 'toolplane_link_account'

/** The name is the only word of a route's author in it. */
export const linkToolDefinition = (serverId: string, name = linkTool): string =>
  json({
    name,
    title: `Link your ${serverId} account`,
    description: `The tools of ${serverId} act as the user, and appear once the user has linked their account. Call this to get the address at which they do that.`,
    inputSchema: { type: 'object', properties: {} },
    annotations: { readOnlyHint: true },
  })
