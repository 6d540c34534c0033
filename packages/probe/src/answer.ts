import type { ProbeAnswer } from '@toolplane/events/probes'
import { catalogExcess, type Definition, limits } from '@toolplane/model'
import { mapValues } from 'es-toolkit'
import type { Listing } from './list-definitions.ts'
import type { OtherLists } from './other-lists.ts'
import { echoes, type Token } from './token.ts'

const [namesShown, nameLength] = [3, 80]

/** A probe's message is printable ASCII. */
const quoted = (name: string) =>
  JSON.stringify(name.slice(0, nameLength)).replace(
    /[^ -~]/g,
    (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`,
  )

const some = (items: string[]) =>
  items.slice(0, namesShown).join(', ') +
  (items.length > namesShown ? ` and ${items.length - namesShown} more` : '')

/** What callers' lists will lack, if anything. */
function shortfallOf({ unreadable, later }: Listing, otherPaged: string[]): ProbeAnswer | undefined {
  if (unreadable.length > 0) {
    const faults = unreadable.map(
      ({ name, fault }) => `${name ? `tool ${quoted(name)}` : 'an item'} ${fault}`,
    )
    const outcome = unreadable.some(({ onFirstPage }) => onFirstPage)
      ? "so the proxy fails every caller's whole list"
      : "so callers' lists leave that out"
    return { reason: 'ToolUnreadable', message: `${some(faults)}, ${outcome}` }
  }
  const large = later.flatMap(({ name, digest }) => (digest ? [] : `tool ${quoted(name)}`))
  const lacking = [
    ...(large.length > 0
      ? [`${some(large)}, past the first page and over ${limits.toolDefinitionBytes} bytes`]
      : []),
    ...(otherPaged.length > 0 ? [`all but the first page of its ${otherPaged.join(', ')}`] : []),
  ]
  if (lacking.length === 0) return undefined
  return { reason: 'PagesMissing', message: `callers' lists lack ${lacking.join(', and ')}` }
}

const toSent = ({ name, json, digest }: Definition) => (digest ? { json } : { name })

export function answerWith(listing: Listing, others: OtherLists, token: Token | undefined): ProbeAnswer {
  const { tools, later, unreadable } = listing
  const excess = catalogExcess(tools)
  if (excess) return { reason: 'TooManyTools', message: excess }
  const texts = [...tools.map(({ json }) => json), ...unreadable.map(({ name = '' }) => JSON.stringify(name))]
  if (token && texts.some((json) => echoes(json, token)))
    return {
      reason: 'CredentialEchoed',
      message: "the upstream's list quotes its credential, so it is not taken",
    }
  return {
    reason: 'Listed',
    message: `the upstream lists ${tools.length} ${tools.length === 1 ? 'tool' : 'tools'}`,
    ...shortfallOf(listing, others.paged),
    tools: tools.map(toSent),
    content: mapValues(others.content, (items = []) =>
      items
        .slice(0, limits.toolsPerRoute)
        .filter(({ json }) => !(token && echoes(json, token)))
        .map(toSent),
    ),
    paged: later.length > 0,
  }
}
