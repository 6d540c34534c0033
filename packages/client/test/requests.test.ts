import { basename, join } from 'node:path'
import { ApiError, createClient } from '@toolplane/client'
import { build } from 'esbuild'
import { expect, test } from 'vitest'

function clientAnswering(answer, token = 'secret') {
  const sent = []
  const fetch = async (url, init) => {
    sent.push(new Request(url, init))
    return answer(new URL(url))
  }
  return { sent, client: createClient({ url: 'https://api.example/base', token, fetch }) }
}

test('pages are followed to the end, with a fresh token for each', async () => {
  let issued = 0
  const { client, sent } = clientAnswering(
    ({ searchParams }) =>
      Response.json(searchParams.has('cursor') ? { items: [3], next: null } : { items: [1, 2], next: 'a&b' }),
    async () => `t${++issued}`,
  )
  const items = []
  for await (const item of client.listAll('ToolRoute', { namespace: 'a' })) items.push(item)
  expect(items).toEqual([1, 2, 3])
  expect(sent.map(({ url, headers }) => [url, headers.get('authorization')])).toEqual([
    ['https://api.example/base/v1/namespaces/a/toolroutes', 'Bearer t1'],
    ['https://api.example/base/v1/namespaces/a/toolroutes?cursor=a%26b', 'Bearer t2'],
  ])
})

test('a name cannot address another object', async () => {
  const { client, sent } = clientAnswering(() => Response.json({}))
  await client.delete('Team', '../blocks/x?', { ifRevision: 7 })
  await expect(client.delete('ToolRoute', 'x', { namespace: '..' })).rejects.toThrow('not a name')
  expect(sent.map(({ url, headers }) => [url, headers.get('if-match')])).toEqual([
    ['https://api.example/base/v1/teams/..%2Fblocks%2Fx%3F', '"7"'],
  ])
})

test("a proxy's error page is an ApiError too", async () => {
  const { client } = clientAnswering(() => new Response('<html>', { status: 502 }))
  const error = await client.get('Team', 'sre').catch((error) => error)
  expect(error).toBeInstanceOf(ApiError)
  expect(error.problem).toMatchObject({ status: 502, detail: expect.stringContaining('502') })
})

test('an unusable token is not quoted', async () => {
  const { client } = clientAnswering(() => Response.json({}), 'top\nsecret')
  await expect(client.revisions()).rejects.toThrow(/^the token holds a space or an unprintable character$/)
})

test('the client bundles for a browser, with nothing of the model but the descriptors of its kinds', async () => {
  const entryPoints = [join(import.meta.dirname, '../src/index.ts')]
  const { metafile } = await build({ entryPoints, bundle: true, write: false, metafile: true })
  const [{ inputs }] = Object.values(metafile.outputs)
  const taken = Object.keys(inputs).filter(
    (path) => /model\/|zod/.test(path) && inputs[path].bytesInOutput > 0,
  )
  expect(taken.map((path) => basename(path, '.ts')).sort()).toEqual([
    'kinds',
    'names',
    'paths',
    'references',
    'stored',
  ])
})

test('an export is read piece by piece, and never passes for whole when it is cut short', async () => {
  const text = '{"revision":1,"items":[\n{"a":"é"},{"b":[]}\n,{"c":3}\n]}'
  const exported = (body) => {
    const bytes = [...Buffer.from(body)].map((byte) => Uint8Array.of(byte))
    return clientAnswering(() => new Response(ReadableStream.from(bytes))).client.exportState()
  }
  expect(await exported(text)).toEqual(JSON.parse(text))
  for (let end = 0; end < text.length; end++)
    await expect(exported(text.slice(0, end))).rejects.toThrow('JSON')
})
