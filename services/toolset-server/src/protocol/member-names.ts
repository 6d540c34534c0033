// How what belongs to one route is named among those of many. Each name carries the route's id, so none can collide.
import { editAt, editStringAt, type Fields, fieldsOf, stringOf } from './json-text.ts'

/** Hosts render an MCP App only from a `ui://` URI, so that scheme stays. Templates keep their variables. */
export const toolsetUri = (serverId: string, uri: string): string =>
  uri.startsWith('ui://') ? `ui://${serverId}/${uri.slice('ui://'.length)}` : `toolset://${serverId}/${uri}`

export function readToolsetUri(given: string): { serverId: string; uri: string } | undefined {
  const [, scheme, serverId, rest = ''] = /^(ui|toolset):\/\/([^/]+)\/(.*)$/s.exec(given) ?? []
  return serverId ? { serverId, uri: scheme === 'ui' ? `ui://${rest}` : rest } : undefined
}

export const withToolsetUris = (serverId: string, text: string, path: string[]): string =>
  editStringAt(text, path, (uri) => toolsetUri(serverId, uri))

/** A tool's definition names its MCP App in two ways. */
export const withAppUris = (serverId: string, definition: string): string =>
  withToolsetUris(serverId, withToolsetUris(serverId, definition, ['_meta', 'ui', 'resourceUri']), [
    '_meta',
    'ui/resourceUri',
  ])

const uriPaths = new Map([
  ['resource_link', ['uri']],
  ['resource', ['resource', 'uri']],
])

/** A web address is left alone, since a client may fetch it by itself. */
function withLink(serverId: string, block: string): string {
  const path = uriPaths.get(stringOf(fieldsOf(block).type) ?? '')
  return path
    ? editStringAt(block, path, (uri) => (/^https?:/i.test(uri) ? uri : toolsetUri(serverId, uri)))
    : block
}

export function withLinks(serverId: string, result: Fields): Fields {
  const linked = (text: string | undefined, path: string[]) =>
    text?.includes('"resource') ? editAt(text, path, (block) => withLink(serverId, block)) : text
  return {
    ...result,
    content: linked(result.content, ['*']),
    messages: linked(result.messages, ['*', 'content']),
  }
}

/** The gateway sees to it that a task is used only by a caller who may. */
export const toolsetTaskId = (serverId: string, taskId: string): string => `${serverId}+${taskId}`

export function readToolsetTaskId(given: string): { serverId: string; taskId: string } | undefined {
  const end = given.indexOf('+')
  return end > 0 ? { serverId: given.slice(0, end), taskId: given.slice(end + 1) } : undefined
}
