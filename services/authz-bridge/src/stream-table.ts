import type { Http2Session } from 'node:http2'

const fewestBetweenCopies = 32

/**
 * Node lists a session's open streams in a private Map. Once V8 has moved that Map's table to the old heap, it makes
 * every later table there too, and each one that it discards keeps its streams alive until the next full collection.
 * A copy starts young again. Call the result once for each stream; it says whether it made a copy.
 */
export function streamTableRenewer(session: Http2Session): () => boolean {
  const key = Object.getOwnPropertySymbols(session).find(({ description }) => description === 'state')
  const state: { streams?: Map<number, unknown> } | undefined = key && Reflect.get(session, key)
  let opened = 0
  return () => {
    if (!state?.streams || ++opened < Math.max(fewestBetweenCopies, state.streams.size)) return false
    state.streams = new Map(state.streams)
    opened = 0
    return true
  }
}
