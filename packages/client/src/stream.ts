import { ConnectionError } from './api-error.ts'
import type { ApiRequest, RequestOptions } from './request.ts'

export type { ExportFormat } from '@toolplane/api'

/** A response's text, as it arrives. It throws if the response is cut short. */
export async function* textOf({ body }: Response, signal?: AbortSignal): AsyncGenerator<string> {
  if (!body) return
  // Not every browser can iterate over a stream.
  const reader = body.pipeThrough(new TextDecoderStream()).getReader()
  try {
    for (let read = await reader.read(); !read.done; read = await reader.read()) yield read.value
  } catch (cause) {
    if (signal?.aborted) throw cause
    throw new ConnectionError("the API's answer broke off before its end", { cause })
  } finally {
    await reader.cancel().catch(() => {})
  }
}

/**
 * Parses an answer that may be longer than any string. The lines between its first and its last are pieces of `items`.
 * Those two hold the rest, so an answer that is cut short is no JSON.
 */
export async function parseInPieces<Answer extends { items: unknown[] }>(
  chunks: AsyncIterable<string>,
): Promise<Answer> {
  const lines = ['']
  for await (const chunk of chunks) {
    const [rest, ...begun] = chunk.split('\n')
    lines.push(`${lines.pop()}${rest}`, ...begun)
  }
  const answer: Answer = JSON.parse(`${lines.shift()}${lines.pop() ?? ''}`)
  for (const line of lines) answer.items.push(...JSON.parse(`[${line.replace(/^,/, '')}]`))
  return answer
}

/** The text of a long answer, such as an export. */
export async function* streamText(
  request: ApiRequest,
  path: (string | number)[],
  options: RequestOptions = {},
): AsyncGenerator<string> {
  yield* textOf(await request<Response>('GET', path, { ...options, raw: true }), options.signal)
}
