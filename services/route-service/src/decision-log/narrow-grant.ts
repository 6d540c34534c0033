import type { UnusedGrant } from '@toolplane/api'
import {
  compileEntries,
  coversTool,
  type GrantScope,
  grantTermsOf,
  isGlob,
  isWholeRoute,
  keyOf,
  kinds,
  limits,
  plainToolsOf,
  type Stored,
  specs,
  type ToolFacts,
} from '@toolplane/model'
import { difference, isEqual, uniq } from 'es-toolkit'
import { contentUsed, type DetailedUse, wholeRouteUsed } from './content-used.ts'

type WithSpec<Object extends { spec?: unknown }> = Object & { spec: NonNullable<Object['spec']> }
export type Grant = WithSpec<Stored<'ToolGrant'>> | WithSpec<Stored<'AgentGrant'>>

export const targetOf = (grant: Grant): string =>
  grant.kind === 'ToolGrant'
    ? keyOf({ namespace: grant.namespace, name: grant.spec.route })
    : grant.spec.agent

/** Its names and globs, with conditions or without. Absent for the whole route. */
const toolsOf = (scope: GrantScope) => grantTermsOf(scope)?.tools ?? plainToolsOf(scope)

const cannotBeListed = 'the tools that were called are too many to list, or have * or ? in their names'

/** An entry with idle tools gives way to the names that were called through it. */
function narrowEntries(entries: string[], called: string[], offered: string[]) {
  const matching = compileEntries(entries)
  const idle = difference(offered, called).filter((tool) => matching(tool).length > 0)
  const tooWide = new Set(idle.flatMap(matching))
  const kept = called.flatMap((tool) =>
    // Written as an entry, a name with a star in it would be a glob, and could grant more.
    matching(tool).map((entry) => (tooWide.has(entry) && !isGlob(tool) ? tool : entry)),
  )
  const unmatched = difference(entries, called.flatMap(matching)).filter((entry) => !tooWide.has(entry))
  return { kept: uniq(kept).sort(), unused: uniq([...idle, ...unmatched]).sort() }
}

/**
 * What of a grant went unused, if anything. A call counts for every grant that would allow it, so applying all
 * the narrower grants at once refuses nothing that was used.
 */
export function narrowGrant(
  grant: Grant,
  usesOf: (subject: string) => DetailedUse[],
  exposed: ToolFacts[],
  now: Date,
): UnusedGrant | undefined {
  const { kind, name, labels, annotations, manager, revision, spec } = grant
  const terms = 'route' in spec ? grantTermsOf(spec) : undefined
  const entries = 'route' in spec ? toolsOf(spec) : undefined
  const hasContent = !!(terms?.prompts ?? terms?.resources)
  const leftOut = new Set(
    exposed.flatMap((tool) => (terms?.tools && !coversTool(terms, tool) ? tool.name : [])),
  )
  const offered = exposed.flatMap(({ name }) => (leftOut.has(name) ? [] : name))
  const matching = entries && compileEntries(entries)
  const covers = (tool: string) => !leftOut.has(tool) && (!matching || matching(tool).length > 0)
  const uses = new Map(spec.subjects.map((subject) => [subject, usesOf(subject)]))
  const subjects = spec.subjects.filter((subject) =>
    uses
      .get(subject)
      ?.some(({ tools, wholeRoute }) => !entries || tools.some(covers) || (hasContent && wholeRoute)),
  )
  const unusedSubjects = difference(spec.subjects, subjects)
  const all = uniq([...uses.values()].flat())
  const called = uniq(all.flatMap(({ tools }) => tools)).filter(covers)
  const { kept, unused } = narrowEntries(kind === 'ToolGrant' ? (entries ?? ['*']) : [], called, offered)
  const unusedTools = 'tools' in spec ? unused : difference(unused, ['*'])
  if (unusedSubjects.length === 0 && unusedTools.length === 0) return undefined

  const used = subjects.length > 0
  const content = entries ? {} : contentUsed(all)
  const noTools = { tools: undefined, readOnly: undefined, arguments: undefined }
  const fewer = kept.length === 0 ? noTools : { tools: kept }
  // With neither tools nor content, a grant would be of the whole route.
  const canCut =
    unusedTools.length > 0 && content && (kept.length > 0 || hasContent || !isWholeRoute(content))
  const candidates = used
    ? [...(canCut ? [{ subjects, ...fewer, ...content }] : []), { subjects }]
    : [{ expiresAt: now.toISOString() }]
  const namespace = grant.namespace || undefined
  // The revision makes the manifest fail rather than undo a later edit.
  const metadata = { name, namespace, labels, annotations, revision }
  const narrower = candidates
    .map((change) => ({ apiVersion: kinds[kind].apiVersion, kind, metadata, spec: { ...spec, ...change } }))
    .find(
      (manifest) =>
        !isEqual(manifest.spec, spec) &&
        specs[kind].safeParse(manifest.spec).success &&
        Buffer.byteLength(JSON.stringify(manifest)) <= limits.objectBytes,
    ) as UnusedGrant['narrower']
  const left = narrower?.spec ?? spec
  const stillGives = compileEntries(('route' in left && toolsOf(left)) || ['*'])
  const uncut = used ? unusedTools.filter((tool) => stillGives(tool).length > 0) : []
  return {
    kind,
    namespace,
    name,
    manager,
    target: targetOf(grant),
    used,
    unusedSubjects,
    unusedTools,
    narrower,
    kept:
      uncut.length > 0
        ? { tools: uncut, because: content ? cannotBeListed : wholeRouteUsed(all) }
        : undefined,
  }
}
