import { onTestFinished } from 'vitest'
import { testResolver } from '../../../test/support/resolver.ts'
import { probe } from '../src/probe.ts'

export async function kept(starting) {
  const server = await starting
  onTestFinished(() => server.stop())
  return server
}

export async function probeAt(url, { transport = 'http', stop = new AbortController().signal, token } = {}) {
  const target = { upstream: { url, transport }, allowedUpstreams: ['127.0.0.1'], token }
  const answer = await probe(target, testResolver, stop)
  return { ...answer, names: answer.tools?.map(({ name, json }) => name ?? JSON.parse(json).name) }
}
