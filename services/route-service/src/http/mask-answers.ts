import { mapTexts, maskText, type TextPath } from '@toolplane/model'
import type { FastifyRequest } from 'fastify'
import type { Api } from './api.ts'

/** An upstream wrote it, and whoever approves a tool must see all that a model will. */
const inToolDefinition = (path: TextPath): boolean =>
  path[0] === 'items' && (path[2] === 'before' || path[2] === 'after' ? path[3] : path[2]) === 'definition'

const seesKeys = ({ rights }: Partial<FastifyRequest>): boolean => rights?.can('editor') === true

/** An answer, or a row of one, with no key in any URL unless the sender is an editor of the whole cluster. */
export const maskedFor = <Value>(request: FastifyRequest, value: Value): Value =>
  seesKeys(request)
    ? value
    : mapTexts(value, (text, path) => (inToolDefinition(path) ? text : maskText(text)))

/** Covers every JSON answer, problems included. Streamed ones call `maskedFor` themselves, and events are masked for everyone. */
export function maskAnswers(api: Api): void {
  api.addHook('onSend', async (request, reply, payload) => {
    if (typeof payload !== 'string' || !payload.includes('?') || seesKeys(request)) return payload
    if (request.routeOptions.config.unmasked && reply.statusCode === 200) return payload
    const isJson = /^application\/(problem\+)?json(;|$)/.test(String(reply.getHeader('content-type')))
    return isJson ? JSON.stringify(maskedFor(request, JSON.parse(payload))) : maskText(payload)
  })
}
