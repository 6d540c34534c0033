import { isRecord } from '@toolplane/model/schemaless'
import { type Answer, type Call, failure } from './messages.ts'

export interface OutputHandlers {
  onAnswer(id: unknown, answer: Answer): void
  onCall(call: Call): void
  /** The start of a line that is no message. */
  onJunk(text: string): void
}

const malformed = failure("the server's answer is not JSON-RPC")
const newline = 0x0a
/** How much is kept of each end of a line that is too long. */
const endBytes = 512

// An answer has three members, so its id stands before or after the one that is large or broken.
const version = String.raw`(?:\s*"jsonrpc"\s*:\s*"2\.0"\s*,?)?`
const idMember = String.raw`\s*"id"\s*:\s*(\d+)\s*`
const answerStart = new RegExp(String.raw`^[^{]*\{${version}(?:${idMember},)?${version}\s*"(?:result|error)"`)
const answerEnd = new RegExp(String.raw`,${idMember},?${version}\}\s*$`)

function idOfUnreadable(start: string, end: string): number | undefined {
  const found = answerStart.exec(start)
  const id = found && (found[1] ?? answerEnd.exec(end)?.[1])
  return id ? Number(id) : undefined
}

/** What a server printed without a line break may stand before the message. */
function parse(line: string): Record<string, unknown> | undefined {
  const start = line.search(/^\{\s*"|\{\s*"(jsonrpc|id|result|error|method|params)"/)
  try {
    return start < 0 ? undefined : JSON.parse(line.slice(start))
  } catch {
    return undefined
  }
}

function answerIn({ result, error }: Record<string, unknown>): Answer {
  if (isRecord(result)) return { result }
  if (isRecord(error) && Number.isInteger(error.code) && typeof error.message === 'string')
    return { error } as Answer
  return failure('the server answered with neither a result nor an error')
}

/**
 * Gives a function that takes a server's standard output, chunk by chunk. A line that is too long or is no JSON fails
 * the request that it answers, and nothing else. The SDK's reader closes for good at such a line.
 */
export function readOutput(maxBytes: number, { onAnswer, onCall, onJunk }: OutputHandlers) {
  const tooLarge = failure(`the server's answer is over the limit of ${maxBytes} bytes`)
  let parts: Buffer[] = []
  let length = 0
  let overlongStart: string | undefined

  function unreadable(start: string, end: string, answer: Answer): void {
    const id = idOfUnreadable(start, end)
    if (id !== undefined) onAnswer(id, answer)
    else if (start.trim()) onJunk(start)
  }

  function take(part: Buffer): void {
    parts.push(part)
    length += part.length
    if (length <= maxBytes) return
    if (overlongStart === undefined) {
      overlongStart = Buffer.concat(parts, Math.min(endBytes, length)).toString()
      // The line may never end.
      const id = idOfUnreadable(overlongStart, '')
      if (id !== undefined) onAnswer(id, tooLarge)
    }
    parts = [Buffer.concat(parts.slice(-endBytes).map((one) => one.subarray(-endBytes))).subarray(-endBytes)]
  }

  function endLine(): void {
    const [line, start] = [Buffer.concat(parts).toString(), overlongStart]
    parts = []
    length = 0
    overlongStart = undefined
    const message = start === undefined ? parse(line) : undefined
    if (start !== undefined) unreadable(start, line, tooLarge)
    else if (message?.jsonrpc !== '2.0') unreadable(line.slice(0, endBytes), line.slice(-endBytes), malformed)
    else if (typeof message.method === 'string') onCall(message as unknown as Call)
    else onAnswer(message.id, answerIn(message))
  }

  return (chunk: Buffer): void => {
    let from = 0
    for (let end = chunk.indexOf(newline); end >= 0; end = chunk.indexOf(newline, from)) {
      take(chunk.subarray(from, end))
      endLine()
      from = end + 1
    }
    take(chunk.subarray(from))
  }
}
