// A modern server asks for input by ending the call with its questions. An older client expects requests instead.
import { randomUUID } from 'node:crypto'
import { setTimeout as sleep } from 'node:timers/promises'
import { limits, shortHash } from '@toolplane/model'
import { Failure } from '../members/failure.ts'
import type { Client } from '../protocol/client.ts'
import { type Fields, fieldsOf, json, objectText, stringOf } from '../protocol/json-text.ts'
import { messageOf } from '../protocol/messages.ts'
import type { Visit } from '../visit.ts'

const capabilityFor = {
  'elicitation/create': 'elicitation',
  'sampling/createMessage': 'sampling',
  'roots/list': 'roots',
} as const

export const canGive = ({ capabilities }: Client, method = ''): boolean =>
  Object.hasOwn(capabilityFor, method) && !!capabilities[capabilityFor[method as keyof typeof capabilityFor]]

/** A server that only wants to be asked again is not asked at once. */
const pacingMs = 250

export const replyAddress = (client: Client, id: string): string => `${client.key} reply ${shortHash(id)}`

function ask({ context, client, reply }: Visit, request: string | undefined): Promise<string> {
  const [fields, id] = [fieldsOf(request), randomUUID()]
  const [method, params] = [stringOf(fields.method), fieldsOf(fields.params)]
  if (!canGive(client, method))
    throw new Failure(`The server needs ${method}, which this client does not offer.`)
  if (params.mode === '"url"') params.elicitationId ??= json(id)
  let stop: () => void
  return new Promise<string>((resolve, reject) => {
    const fail = () => reject(new Failure(`The client did not answer ${method}.`))
    const timer = setTimeout(fail, limits.inputSeconds * 1000)
    const stopListening = context.mailbox.listen(replyAddress(client, id), (text) => {
      const { result } = messageOf(text)
      return result === undefined ? fail() : resolve(result)
    })
    stop = () => {
      clearTimeout(timer)
      stopListening()
      reply.onEnding()
    }
    reply.onEnding(fail)
    void reply.send({ id: json(id), method, params: objectText(params) })
  }).finally(() => stop())
}

/** Repeats a request with the client's input until the server needs no more. */
export async function withInput(visit: Visit, round: (more?: Fields) => Promise<Fields>): Promise<Fields> {
  let result = await round()
  for (let rounds = 0; result.resultType === '"input_required"'; rounds++) {
    if (rounds === limits.inputRounds) throw new Failure(`The server asked for input over ${rounds} times.`)
    const answers: [string, string][] = []
    for (const [key, request] of Object.entries(fieldsOf(result.inputRequests)))
      answers.push([key, await ask(visit, request)])
    // With nothing new in it, the next round would be the same call again.
    if (answers.length === 0 && !result.requestState)
      throw new Failure('The server asked for input, but its question did not arrive.')
    if (answers.length === 0) await sleep(pacingMs)
    const inputResponses = answers.length > 0 ? objectText(Object.fromEntries(answers)) : undefined
    result = await round({ inputResponses, requestState: result.requestState })
  }
  if (result.resultType === '"task"')
    throw new Failure('The server started a task, which this client cannot follow.')
  return result
}
