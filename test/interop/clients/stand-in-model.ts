import { EventEmitter, on } from 'node:events'
import { json } from 'node:stream/consumers'
import type { Child } from '@toolplane/dev-env/child'
import { serveHttp } from '@toolplane/dev-env/serve-http'
import type { Outcome, Running } from './client.ts'

/** How one maker's program talks to its model. */
export interface ModelApi {
  /** The path of a request for the model's next turn. */
  path: RegExp
  /** What goes before the name of each tool of this entry. */
  prefix(entry: string): string
  offered(request): string[]
  /** The server-sent events of a turn that calls one tool. */
  calling(id: string, name: string, args: object): string
  outcome(request, id: string): Outcome
}

/**
 * Plays an agent's model. The agent always waits for its next turn: `list` reads the tools that it offered,
 * and `call` answers with a call and reads the result in the request that follows.
 */
export async function playModel(
  api: ModelApi,
  launch: (modelUrl: string) => Promise<Child>,
): Promise<Running> {
  const events = new EventEmitter()
  const turns = on(events, 'turn')
  const model = await serveHttp(async (request, response) => {
    if (!api.path.test(request.url)) return response.writeHead(404).end()
    events.emit('turn', { request: await json(request), response })
  })
  const agent = await launch(model.url)
  void agent.exited.then(() => turns.return())
  async function nextTurn() {
    const { done, value } = await turns.next()
    if (done) throw new Error(agent.ending())
    return value[0]
  }

  let turn = await nextTurn()
  let calls = 0
  async function call(name: string, args: object) {
    const id = `call_${++calls}`
    turn.response.writeHead(200, { 'content-type': 'text/event-stream' }).end(api.calling(id, name, args))
    turn = await nextTurn()
    return api.outcome(turn.request, id)
  }
  return {
    async list(entry) {
      // The waiting turn's tools may be out of date, and any call brings a new turn.
      await call('no_such_tool', {})
      const prefix = api.prefix(entry)
      const names = api.offered(turn.request).filter((name) => name.startsWith(prefix))
      return names.map((name) => name.slice(prefix.length))
    },
    call: (entry, tool, args) => call(api.prefix(entry) + tool, args),
    async stop() {
      await agent.stop()
      await model.stop()
    },
  }
}
