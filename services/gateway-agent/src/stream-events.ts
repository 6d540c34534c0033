import type { Readable } from 'node:stream'
import { attempt } from 'es-toolkit'
import { createParser } from 'eventsource-parser'

interface StreamEvent {
  /** Absent from an answer, and from a comment that keeps the connection alive. */
  method?: string
  /** The resource that it is about. */
  uri?: string
  frame: string
}

/** The messages of an event stream that the proxy wrote, and so with no ids, each framed again by itself. */
export async function* eventsOf(stream: Readable): AsyncGenerator<StreamEvent> {
  const events: StreamEvent[] = []
  const parser = createParser({
    onComment: () => events.push({ frame: ':\n\n' }),
    onEvent({ data }) {
      const [, about] = attempt(() => {
        const { method, params } = JSON.parse(data)
        const uri = params?.uri
        return { method: String(method ?? ''), ...(typeof uri === 'string' && { uri }) }
      })
      const frame = `event: message\ndata: ${data.replaceAll('\n', '')}\n\n`
      if (about) events.push({ ...about, frame })
    },
  })
  for await (const text of stream.setEncoding('utf8')) {
    parser.feed(text)
    yield* events.splice(0)
  }
}
