import { hash } from 'node:crypto'
import stringify from 'safe-stable-stringify'
import { isRecord } from '../field-path.ts'
import { limits } from '../limits.ts'
import {
  type Approval,
  type CatalogContent,
  type CatalogTool,
  type ContentKind,
  contentKinds,
} from '../resources/catalog.ts'
import {
  type Definition,
  eachTrimmed,
  iconFields,
  isToolName,
  only,
  readDefinition,
  roundFloats,
} from './definition.ts'
import { digestsByName, heldDigests, type Known } from './revise.ts'

export const instructionsName = 'instructions'

// What agentgateway passes on.
const named = ['name', 'title', 'description']
const fields: Record<ContentKind, string[]> = {
  prompt: [...named, 'arguments', 'icons', '_meta'],
  template: ['uriTemplate', ...named, 'mimeType', 'annotations', 'icons', '_meta'],
  instructions: ['name', 'instructions'],
}

/** As `readDefinition` does for a tool. The digest covers the kind, so that it can approve no other kind's text. */
export function readContent(kind: ContentKind, listed: unknown): Definition | undefined {
  if (!isRecord(listed)) return undefined
  const name = kind === 'template' ? listed.uriTemplate : listed.name
  if (!isToolName(name)) return undefined
  const inner = {
    arguments: eachTrimmed(listed.arguments, [...named, 'required']),
    icons: eachTrimmed(listed.icons, iconFields),
  }
  const kept = only({ ...listed, ...inner }, fields[kind])
  const json = JSON.stringify(kept)
  if (Buffer.byteLength(json) > limits.toolDefinitionBytes) return { name, json }
  return { name, json, digest: hash('sha256', kind + stringify(kept, roundFloats)) }
}

/** With no kind it is a tool's. */
export const readEntry = (kind: ContentKind | undefined, json: string): Definition | undefined =>
  kind ? readContent(kind, JSON.parse(json)) : readDefinition(JSON.parse(json))

export const readInstructions = (instructions: unknown): Definition | undefined =>
  readContent('instructions', { name: instructionsName, instructions })

export const ofKind = <Item extends { kind?: ContentKind }>(items: Item[] = [], kind?: ContentKind): Item[] =>
  items.filter((item) => item.kind === kind)

/** Gives the items of one kind, or nothing to leave them as they are. */
export type ReviseContent = (kind: ContentKind, known: Known) => CatalogTool[] | undefined

/** Each kind is revised as tools are, and all draw on one allowance of definitions. */
export function revisedContent(
  before: { content: CatalogContent[]; approvals?: Approval[] } & Pick<Known, 'now' | 'definitionsLeft'>,
  revise: ReviseContent,
): CatalogContent[] {
  let { definitionsLeft } = before
  // The instructions first, so that they are the last to lack room.
  return contentKinds.toSorted().flatMap((kind) => {
    const approved = digestsByName(before.approvals, kind)
    const known = { tools: ofKind(before.content, kind), approved, now: before.now, definitionsLeft }
    const items = revise(kind, known) ?? known.tools
    const held = heldDigests(known)
    definitionsLeft -= items.filter(({ digest }) => !held.has(digest)).length
    return items.map((item) => ({ ...item, kind }))
  })
}
