import type { CatalogItem } from '@toolplane/api'
import type { Client } from '@toolplane/client'
import { partition } from 'es-toolkit'
import { columns, type Format, print, printData, warn } from '../terminal/output.ts'

export const firstLine = (text: unknown): string =>
  (typeof text === 'string' ? text : '')
    .trim()
    .split(/\r?\n/, 1)[0]
    ?.replace(/(?<=^.{100}).+/su, '…') ?? ''

/** Every page, as of the revision of the first. */
export async function wholeList<Page extends { items: unknown[]; next: string | null; revision: number }>(
  page: (options: { cursor?: string; asOf?: number }) => Promise<Page>,
): Promise<Omit<Page, 'next'>> {
  let { next, ...whole } = await page({})
  while (next) {
    const more = await page({ cursor: next, asOf: whole.revision })
    whole.items.push(...more.items)
    next = more.next
  }
  return whole
}

function stateOf({ state, entry }: CatalogItem): string {
  if (state !== 'filtered') return state.replace('_', ' ')
  return entry === undefined ? 'filtered: not in allow' : `filtered by ${entry}`
}

export async function printCatalog(
  client: Client,
  { namespace, name }: { namespace: string; name: string },
  { asOf, output }: { asOf?: string; output?: Format },
): Promise<void> {
  const catalog = await wholeList((page) => client.tools(name, { namespace, asOf, all: true, ...page }))
  const [content, items] = partition(catalog.items, ({ kind }) => !!kind)
  if (output) return printData({ ...catalog, items, content }, output)
  if (catalog.items.length === 0)
    return warn(
      catalog.catalogued
        ? 'The upstream lists no tools.'
        : 'The upstream has not listed its tools yet. --refresh asks it, and says why not.',
    )
  const cells = (item: CatalogItem) => [
    item.name,
    stateOf(item),
    firstLine(item.definition?.description ?? item.definition?.instructions),
  ]
  const headings = ['NAME', 'STATE', 'DESCRIPTION']
  print(columns([headings, ...items.map(cells)]))
  if (content.length > 0)
    print([
      '',
      ...columns([['KIND', ...headings], ...content.map((item) => [item.kind ?? '', ...cells(item)])]),
    ])
}
