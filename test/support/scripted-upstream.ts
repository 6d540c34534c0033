import { startUpstream } from './upstream.ts'

export const definition = (name: string, fields = {}) => ({
  name,
  inputSchema: { type: 'object' },
  ...fields,
})

/** Answers a request with a result that no SDK has checked. It may be given as JSON. */
export function answerWith(response, { id }, result) {
  const json = typeof result === 'string' ? result : JSON.stringify(result)
  response.writeHead(200, { 'content-type': 'application/json' })
  return !!response.end(`{"jsonrpc":"2.0","id":${JSON.stringify(id)},"result":${json}}`)
}

/** An upstream whose tool list is whatever `list` gives for a cursor. For nothing, it answers 500. */
export const startLister = (list: (cursor: string | undefined, request) => unknown, script = {}) =>
  startUpstream({
    ...script,
    intercept(request, response) {
      if (request.message?.method !== 'tools/list') return false
      const result = list(request.message.params?.cursor, request)
      return result ? answerWith(response, request.message, result) : !!response.writeHead(500).end()
    },
  })
