import { limits } from '@toolplane/model'
import getStream, { MaxBufferError } from 'get-stream'

/** The server answered, but not with what was asked for. */
export class WrongAnswer extends Error {}

/** No message quotes the answer, which may hold keys. A redirect is refused, since it would choose the address. */
export async function fetchJson(url: string, stop?: AbortSignal, bearer?: string): Promise<unknown> {
  const deadline = AbortSignal.timeout(limits.discoverySeconds * 1000)
  try {
    const response = await fetch(url, {
      headers: { accept: 'application/json', ...(bearer && { authorization: `Bearer ${bearer}` }) },
      redirect: 'manual',
      signal: AbortSignal.any(stop ? [stop, deadline] : [deadline]),
    })
    const text = response.body ? await getStream(response.body, { maxBuffer: limits.requestBytes }) : ''
    if (response.status !== 200) throw new WrongAnswer(`the answer has status ${response.status}`)
    return JSON.parse(text)
  } catch (error) {
    if (error instanceof WrongAnswer) throw error
    if (error instanceof SyntaxError) throw new WrongAnswer('the answer is not JSON')
    if (error instanceof MaxBufferError)
      throw new WrongAnswer(`the answer is over ${limits.requestBytes} bytes`)
    if (deadline.aborted) throw new Error(`no answer in ${limits.discoverySeconds} s`)
    const { message, cause } = error as Error
    throw new Error(`cannot be reached: ${(cause instanceof Error && cause.message) || message}`)
  }
}
