import { type Caller, shortHash } from '@toolplane/model'

export const sessionHeader = 'mcp-session-id'

/** In the metadata of an allowed `initialize`: the caller's key, with which the proxy seals the new session's id. */
export const sessionKeyField = 'sessionKey'

/** Whose an MCP session is. An agent that is known by its token has sessions apart from its user's. */
export type SessionOwner = [server: string, type: string, id: string, agent: string | undefined]

export const sessionOwnerOf = (
  server: string,
  { type, id, issuer }: Caller,
  agent?: string,
): SessionOwner => [server, issuer ? `${type}@${issuer}` : type, id, agent]

export const sessionKeyOf = (secret: string, owner: SessionOwner): string =>
  shortHash(secret + JSON.stringify(owner))

/** No route has this server id, so its key is no caller's. The syncer gives it to toolset-servers, to seal a Toolset's key. */
export const toolsetServers: SessionOwner = ['', 'anonymous', 'toolset-server', undefined]

/** The id that a client gets. The hash is cut short, so it cannot be extended to cover a longer id. */
export const sealSession = (key: string, id: string): string => `${id}.${shortHash(key + id)}`
