import { serveHttp } from '@toolplane/dev-env/serve-http'

/** An agentgateway config as CAIPE lays it out, from each server's id to its URL. */
export const gatewayConfig = (urls: Record<string, string>) => ({
  binds: [
    {
      port: 4000,
      listeners: [
        {
          protocol: 'HTTP',
          routes: Object.entries(urls).map(([name, host]) => ({
            matches: [{ path: { pathPrefix: `/mcp/${name}` } }],
            backends: [{ mcp: { targets: [{ name, mcp: { host } }] } }],
          })),
        },
      ],
    },
  ],
})

/** Answers each path in `answers` with its JSON, its text, or its function's doing. Assign to change them. */
export async function startJsonServer(answers = {}) {
  const script = { answers, requests: [] }
  const server = await serveHttp((request, response) => {
    script.requests.push({ url: request.url, headers: request.headers })
    const answer = script.answers[request.url]
    if (typeof answer === 'function') return answer(response)
    if (answer === undefined) return response.writeHead(404).end()
    return response.end(typeof answer === 'string' ? answer : JSON.stringify(answer))
  })
  return Object.assign(script, server)
}
