import { limits } from '@toolplane/model'
import { createParser, type EventSourceMessage } from 'eventsource-parser'

/** A line break in JSON is mere spacing, but would end the event's data. */
export const frameMessage = (json: string): string =>
  `event: message\ndata: ${json.replace(/[\r\n]/g, '')}\n\n`

/**
 * A comment comes as an event with no data. It throws at an event that is larger than any result, or when `mayHold`
 * turns down the bytes of one that has arrived in part.
 */
export async function* readEvents(
  body: AsyncIterable<Buffer>,
  mayHold = (_bytes: number) => true,
): AsyncGenerator<EventSourceMessage> {
  const events: EventSourceMessage[] = []
  const decoder = new TextDecoder()
  let unfinished = 0
  const parser = createParser({
    onComment: () => events.push({ data: '' }),
    onEvent(event) {
      unfinished = 0
      events.push(event)
    },
  })
  for await (const chunk of body) {
    unfinished += chunk.length
    parser.feed(decoder.decode(chunk, { stream: true }))
    if (unfinished > limits.mcpResultBytes || !mayHold(unfinished))
      throw new Error(`there is no room for an event of over ${unfinished} bytes`)
    yield* events.splice(0)
  }
}
