const ownPorts = new Set<number>()
const ownNames = new Set(['127.0.0.1', 'localhost'])

/** Lets the prober reach a server that a test started on loopback, by these names as well. */
export function allowUpstream(port: number, ...names: string[]) {
  ownPorts.add(port)
  for (const name of names) ownNames.add(name)
}

/** Knows only the tests' own servers, so that no manifest can make a test connect to anything else. */
export async function testResolver(host: string, port: number): Promise<string[]> {
  if (ownNames.has(host) && ownPorts.has(port)) return ['127.0.0.1']
  throw Object.assign(new Error(`${host}:${port} is not a server of this test`), { code: 'ENOTFOUND' })
}
