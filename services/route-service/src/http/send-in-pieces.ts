import { Readable } from 'node:stream'
import { pacer } from '@toolplane/service-kit/in-steps'
import { chunk } from 'es-toolkit'
import type { FastifyReply } from 'fastify'
import { maskedFor } from './mask-answers.ts'

const itemsPerPiece = 50

/**
 * Sends `fields` and then a list, with pauses for other requests, since encoding a long list at once takes seconds.
 * Each piece of the list has a line, so that the client can read more than one string holds.
 */
export function sendInPieces<Source>(
  reply: FastifyReply,
  fields: object,
  sources: Source[],
  itemsOf: (some: Source[]) => unknown[],
  listName = 'items',
): FastifyReply {
  const encode = (value: unknown) => JSON.stringify(maskedFor(reply.request, value))
  async function* pieces() {
    const pace = pacer()
    yield encode({ ...fields, [listName]: [] }).slice(0, -']}'.length)
    for (const [index, some] of chunk(sources, itemsPerPiece).entries()) {
      yield (index > 0 ? '\n,' : '\n') + encode(itemsOf(some)).slice(1, -1)
      await pace()
    }
    yield '\n]}'
  }
  return reply.type('application/json; charset=utf-8').send(Readable.from(pieces(), { objectMode: false }))
}
