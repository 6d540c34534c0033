import { LATEST_PROTOCOL_VERSION } from '@modelcontextprotocol/server'
import type { Connection, ServerOptions } from './connection.ts'

/** Initializes a process as a client that can be asked nothing, and gives what the server says of itself. */
export async function handshake(connection: Connection, { command }: ServerOptions) {
  const { result, error } = await connection.initialize({
    protocolVersion: LATEST_PROTOCOL_VERSION,
    capabilities: {},
    clientInfo: { name: 'toolplane', version: '1' },
  })
  if (error) {
    const how = await connection.ended
    throw new Error(`${command.words[0]} did not answer as an MCP server on stdio: ${error.message}; ${how}`)
  }
  connection.send({ method: 'notifications/initialized' })
  return result
}
