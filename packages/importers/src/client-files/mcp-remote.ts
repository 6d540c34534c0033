import { type Remote, Unusable } from './listed-server.ts'

const launcher = /^(npx|bunx|pnpx|pnpm|yarn|dlx|cmd|\/c|-y|--yes|-q|--quiet|-p|--package)(\.cmd|\.exe)?$/
const mcpRemote = /^mcp-remote(@[\w.^~-]+)?$/
const transports = new Map<unknown, Remote['transport']>([
  ['sse-only', 'sse'],
  ['http-only', 'http'],
])
/** These say nothing of the server. */
const harmless = ['--allow-http', '--debug', '--silent', '--header', '--ignore-tool', '--transport']

const baseName = (word: string) => (word === '/c' ? word : (word.split(/[/\\]/).at(-1) ?? ''))

/** mcp-remote only carries stdio to a URL, which a route can lead to by itself. Gives nothing for another command. */
export function readMcpRemote(words: string[]) {
  const isBridge = (word: string, index: number) => mcpRemote.test(index === 0 ? baseName(word) : word)
  const at = words.findLastIndex(isBridge)
  const launched = words
    .slice(0, at)
    .every((word, index) => isBridge(word, index) || launcher.test(baseName(word)))
  if (at < 0 || !launched) return undefined
  const rest = words.slice(at + 1)
  const valuesOf = (flag: string) => rest.filter((_, index) => rest[index - 1] === flag)
  const url = rest.find((word, index) => /^(https?:|\$\{)/i.test(word) && rest[index - 1] !== '--resource')
  if (!url) throw new Unusable('its mcp-remote is given no URL')
  const headers = valuesOf('--header').map((header): [string, string] => {
    const [, name = '', value = ''] = /^([^:]*):(.*)$/s.exec(header) ?? []
    return [name.trim(), value]
  })
  const flags = rest.flatMap((word) => /^--[a-z-]+/.exec(word)?.[0] ?? [])
  if (rest.some((word) => /^--(header|ignore-tool)[= ]/.test(word)))
    throw new Unusable("a flag of its mcp-remote and that flag's value must be two arguments")
  return {
    url,
    headers,
    transport: transports.get(valuesOf('--transport')[0]),
    deny: valuesOf('--ignore-tool'),
    unread: flags.filter((flag) => !harmless.includes(flag)),
  }
}
