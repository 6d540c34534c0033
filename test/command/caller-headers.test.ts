import { callerHeaders } from '@toolplane/cli/gateway/caller'
import { UnsecuredJWT } from 'jose'
import { expect, test } from 'vitest'

const jwt = (claims) => new UnsecuredJWT(claims).encode()
const client = { localContext: async () => ({ headers: { context: 'local' } }) }

test.each([
  [{ sub: 'a' }, { sub: 'a' }, 'local'],
  [{ sub: 'a' }, { sub: 'b' }, undefined],
  [{ sub: 'a', oid: '1' }, { sub: 'b', oid: '1' }, 'local'],
  [{ sub: 'a', oid: '1' }, { sub: 'b', oid: '2' }, undefined],
])('with the API token %j, the gateway token %j gets the context %s', async (api, gateway, context) => {
  const connection = { client, token: jwt({ ...api, aud: 'toolplane-api' }) }
  const headers = await callerHeaders(connection, 'https://mcp.example.com/mcp', { token: jwt(gateway) })
  expect(headers.context).toBe(context)
})
