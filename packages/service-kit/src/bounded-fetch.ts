import { limits } from '@toolplane/model'
import getStream from 'get-stream'

/** Reads an issuer's whole answer, up to a limit, so that none can fill the memory that all callers share. */
export async function boundedFetch(url: string | URL, init: object, get = fetch): Promise<Response> {
  const answer = await get(url, init)
  const body = answer.body && (await getStream(answer.body, { maxBuffer: limits.issuerAnswerBytes }))
  return new Response(body, answer)
}
