import {
  allowanceRefusal,
  approvedOf,
  type CatalogContent,
  type CatalogEntry,
  type CatalogTool,
  type Change,
  definitionsTaken,
  entriesOfCatalog,
  heldDigests,
  type Known,
  limits,
  type ResolvedRoute,
  type ReviseContent,
  refOf,
  revisedContent,
  splitKey,
  storedCatalog,
  type World,
  withApprovals,
  withinAppLimit,
  withinArgumentLimit,
  withinLimits,
} from '@toolplane/model'
import { isEqual, omit } from 'es-toolkit'

/** Stored JSON has no undefined values, so a catalog must lose its own before it is compared. */
const asStored = <Value>(value: Value): Value => JSON.parse(JSON.stringify(value))

interface Options {
  approving?: CatalogEntry[]
  paged?: boolean
  older?: boolean
  reviseContent?: ReviseContent
}

/** The change, if any, that gives a route the catalog that `revise` makes of its present one. */
export function catalogChange(
  world: World,
  route: ResolvedRoute,
  now: Date,
  revise: (known: Known) => CatalogTool[],
  { approving = [], paged, older, reviseContent = () => undefined }: Options = {},
): Change[] {
  const before = world.objects.get('ToolCatalog', route.key)
  const taken = definitionsTaken(world, route.key)
  const definitionsLeft = limits.definitionsPerRoute - taken
  const known = {
    tools: world.catalog(route) ?? [],
    approved: approvedOf(world, route),
    now,
    definitionsLeft,
  }
  const tools = withinArgumentLimit(withinAppLimit(withinLimits(revise(known))))
  const earlier = before?.spec?.approved
  const held = new Set([
    ...heldDigests({ ...known, tools: [...known.tools, ...world.content(route)] }),
    ...(earlier ?? []).map(({ digest }) => digest),
  ])
  const freshIn = (entries: CatalogEntry[]) => entries.filter(({ digest }) => !held.has(digest)).length
  const revised = revisedContent(
    {
      content: world.content(route),
      approvals: earlier,
      now,
      definitionsLeft: definitionsLeft - freshIn(tools),
    },
    reviseContent,
  )
  // The tools fit already, and come first.
  const entries = withinLimits<CatalogEntry>([...tools, ...revised])
  const content = entries.slice(tools.length) as CatalogContent[]
  // With no list of approvals, this is the first catalog that the pinned route has had.
  const approved = route.pinTools
    ? withApprovals(entries, earlier ?? [], earlier ? approving : entries)
    : undefined
  const { url } = route.config.upstream
  const probed = before?.spec?.upstream === url ? before.spec : undefined
  const spec = asStored({
    upstream: url,
    tools,
    content: content.length > 0 ? content : undefined,
    paged: (paged ?? probed?.paged) || undefined,
    older: (older ?? probed?.older) || undefined,
    speaks: before?.spec?.speaks?.url === url ? before.spec.speaks : undefined,
    approved,
    definitionsTaken: taken + freshIn(entries) || undefined,
  })
  if (isEqual(spec, before?.spec)) return []
  const after = storedCatalog(world, splitKey(route.key), spec, now)
  return [{ ...refOf(after), before, after }]
}

/** The change that lets a catalog which takes no more definitions start counting afresh. */
export function renewAllowance(world: World, key: string, now: Date): Change[] {
  const before = world.objects.get('ToolCatalog', key)
  if (!before?.spec || !allowanceRefusal(world, key)) return []
  const after = storedCatalog(world, before, omit(before.spec, ['definitionsTaken']), now)
  return [{ ...refOf(after), before, after }]
}

/** The digests that these changes bring into catalogs. Their definitions must be stored first. */
export const newDigests = (changes: Change[]): string[] =>
  changes.flatMap(({ before, after }) => {
    const [had, has] = [before, after].map((side) =>
      side?.kind === 'ToolCatalog' ? entriesOfCatalog(side.spec).flatMap(({ digest }) => digest ?? []) : [],
    )
    const known = new Set(had)
    return has?.filter((digest) => !known.has(digest)) ?? []
  })
