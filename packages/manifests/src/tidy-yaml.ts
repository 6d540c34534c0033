import { limits } from '@toolplane/model'
import { type Document, isPair, isScalar, type Node, visit } from 'yaml'

export class YamlFault extends Error {
  readonly offset?: number

  constructor(message: string, offset?: number) {
    super(message)
    this.offset = offset
  }
}

const numericFields = new Set<unknown>([
  'port',
  'refusalStatus',
  'replicas',
  'revision',
  'generation',
  'min',
  'max',
  'calls',
  'callbackPort',
])
const textMaps = new Set<unknown>(['labels', 'annotations', 'agentClients'])

const keyOf = (node: unknown) => (isPair(node) && isScalar(node.key) ? node.key.value : undefined)

const zonedTime =
  /^(\d{4}-\d\d-\d\d)[T ](\d\d?:\d\d)(:\d\d(?:[.,]\d+)?)? ?(?:Z|UTC|GMT|([+-]\d\d)(?::?(\d\d))?(?: UTC)?)$/i

/** As `date`, Postgres, Go and people write a time. One with no zone or in another order is left to be refused. */
function asRfc3339(text: string): string {
  const [, date, time, seconds = ':00', hours, minutes = '00'] = zonedTime.exec(text.trim()) ?? []
  if (!time) return text
  return `${date}T${time.padStart(5, '0')}${seconds.replace(',', '.')}${hours ? `${hours}:${minutes}` : 'Z'}`
}

/** What the documents of one text have taken so far. */
export interface YamlUse {
  values: number
  keys: number
  aliasBytes: number
}

/** Makes scalars mean what their writer meant, and refuses what would be read with a loss. */
export function tidyDocument(
  document: Document,
  used: YamlUse,
  mustBeUnique = (_key: unknown) => true,
): void {
  const anchors = new Map<string, Node>()
  /** The size of each anchored node, with the aliases inside it written out. */
  const sizes = new Map<unknown, number>()
  function noteAnchor(node: Node): void {
    if (!node.anchor) return
    anchors.set(node.anchor, node)
    sizes.set(node, node.range ? node.range[1] - node.range[0] : 0)
  }
  const maps: { items: { key: unknown }[] }[] = []
  let aliases = 0
  visit(document, {
    Seq(_, seq) {
      noteAnchor(seq)
      used.values += seq.items.length
    },
    Map(_, map) {
      noteAnchor(map)
      maps.push(map)
      used.values += map.items.length
      used.keys += map.items.length
    },
    Alias(_, { source, range }, ancestors) {
      // The parser searches the document for each one.
      if (++aliases > limits.yamlAliases)
        throw new YamlFault(`a document takes at most ${limits.yamlAliases} aliases`, range?.[0])
      const anchored = anchors.get(source)
      if (!anchored)
        throw new YamlFault(`*${source} names no anchor; quote a glob that starts with *`, range?.[0])
      if (ancestors.includes(anchored)) throw new YamlFault(`*${source} is inside its own anchor`, range?.[0])
      const size = sizes.get(anchored) ?? 0
      for (const around of ancestors)
        if (sizes.has(around)) sizes.set(around, (sizes.get(around) ?? 0) + size)
      used.aliasBytes += size
      if (used.aliasBytes > limits.yamlAliasBytes)
        throw new YamlFault(`aliases may stand for at most ${limits.yamlAliasBytes} bytes`, range?.[0])
    },
    Scalar(_, scalar, ancestors) {
      noteAnchor(scalar)
      const field = keyOf(ancestors.at(-1))
      const inTextMap = textMaps.has(keyOf(ancestors.at(-3)))
      if (typeof scalar.value === 'number') {
        // A name such as `007` or `1.10` means its text, which reading it as a number would lose.
        if (inTextMap || !numericFields.has(field)) scalar.value = scalar.source
      } else if (typeof scalar.value === 'boolean') {
        if (inTextMap || field === 'name') scalar.value = scalar.source
      } else if (typeof scalar.value === 'string' && field === 'expiresAt' && !inTextMap) {
        scalar.value = asRfc3339(scalar.value)
      }
    },
  })
  for (const { items } of maps) {
    const seen = new Set<unknown>()
    for (const { key } of items) {
      const offset = (key as Node | null)?.range?.[0]
      if (!isScalar(key))
        throw new YamlFault('a key must be plain text; is this an unfilled template?', offset)
      if (seen.has(key.value) && mustBeUnique(key.value))
        throw new YamlFault(`${key.value} is given twice; is a --- missing?`, offset)
      seen.add(key.value)
    }
  }
}
