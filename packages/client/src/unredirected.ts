/**
 * A fetch that fails at a redirect. With `redirect: 'error'`, Node 20 lets the garbage collector take what links
 * the signal to the answer's body, and then nothing ends a stream or a stalled answer.
 */
export const unredirected =
  (send: typeof fetch): typeof fetch =>
  async (input, init) => {
    const response = await send(input, { ...init, redirect: 'manual' })
    if (response.type !== 'opaqueredirect' && ![301, 302, 303, 307, 308].includes(response.status))
      return response
    await response.body?.cancel()
    throw new TypeError('fetch failed', { cause: new Error('unexpected redirect') })
  }
