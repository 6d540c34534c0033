// Results, from the revision that a route speaks to the one that the client does.
import { type LoggingLevel, SERVER_INFO_META_KEY } from '@modelcontextprotocol/server'
import type { Client } from './client.ts'
import { editAt, type Fields, fieldsOf, itemsOf, json, objectText, stringOf } from './json-text.ts'
import { ownInfo, textContent } from './messages.ts'

const cacheable = /^(server\/discover|resources\/read|.*\/list)$/

/** Each kind of content that a revision added. */
const contentSince = new Map([
  ['audio', '2025-03-26'],
  ['resource_link', '2025-06-18'],
])

function readableBlock(version: string, block: string): string {
  const { type, uri } = fieldsOf(block)
  const kind = stringOf(type) ?? ''
  if (version >= (contentSince.get(kind) ?? '')) return block
  return json({ type: 'text', text: stringOf(uri) ?? `This client's MCP revision cannot carry ${kind}.` })
}

function toLegacy(version: string, { resultType, ttlMs, cacheScope, ...result }: Fields): Fields {
  const { structuredContent } = result
  if (structuredContent !== undefined && !structuredContent.startsWith('{')) {
    result.structuredContent = objectText({ result: structuredContent })
    if (itemsOf(result.content).length === 0) result.content = textContent(structuredContent)
  }
  if (version >= '2025-06-18') return result
  const readable = (text: string | undefined, path: string[]) =>
    text && editAt(text, path, (block) => readableBlock(version, block))
  return {
    ...result,
    content: readable(result.content, ['*']),
    messages: readable(result.messages, ['*', 'content']),
  }
}

function toModern(method: string, result: Fields): Fields {
  const { resultType = '"complete"', ttlMs = '0' } = result
  return {
    ...result,
    resultType,
    // What a Toolset answers depends on who asks.
    ...(resultType === '"complete"' && cacheable.test(method) && { ttlMs, cacheScope: '"private"' }),
    _meta: objectText({ ...fieldsOf(result._meta), [SERVER_INFO_META_KEY]: json(ownInfo) }),
  }
}

export const resultFor = (client: Client, method: string, result: Fields): Fields =>
  client.modern ? toModern(method, result) : toLegacy(client.version, result)

export const logLevels: LoggingLevel[] = [
  'debug',
  'info',
  'notice',
  'warning',
  'error',
  'critical',
  'alert',
  'emergency',
]

/** A client without sessions gets log messages only where its request asks for them. */
export function wantsLog({ modern, logLevel }: Client, params: string | undefined): boolean {
  if (!logLevel) return !modern
  return logLevels.indexOf(stringOf(fieldsOf(params).level) as LoggingLevel) >= logLevels.indexOf(logLevel)
}
