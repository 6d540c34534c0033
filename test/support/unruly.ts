import { join } from 'node:path'
import { eventually } from './eventually.ts'
import { stillRunning } from './processes.ts'

export const unruly = [process.execPath, join(import.meta.dirname, 'unruly-server.mjs')]

/** The text of a tool's result. */
export const textOf = async (client, name: string, args = {}, options = {}): Promise<string> =>
  (await client.callTool({ name, arguments: args }, options)).content[0].text

/** The arguments with which its `ask` asks the client a question. */
export const elicit = (message) => ({
  method: 'elicitation/create',
  params: { message, requestedSchema: { type: 'object', properties: {} } },
})

export const untilEnded = (...ids) => eventually(() => stillRunning(ids.map(Number)).length === 0)
