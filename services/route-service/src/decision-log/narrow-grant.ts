import type { UnusedGrant } from '@toolplane/api'
import {
  compileEntries,
  coversTool,
  grantTermsOf,
  isGlob,
  keyOf,
  kinds,
  limits,
  plainToolsOf,
  type Stored,
  specs,
  type ToolFacts,
} from '@toolplane/model'
import type { Use } from '@toolplane/store/queries/decisions-uses'
import { difference, isEqual, uniq } from 'es-toolkit'

type WithSpec<Object extends { spec?: unknown }> = Object & { spec: NonNullable<Object['spec']> }
export type Grant = WithSpec<Stored<'ToolGrant'>> | WithSpec<Stored<'AgentGrant'>>

export const targetOf = (grant: Grant): string =>
  grant.kind === 'ToolGrant'
    ? keyOf({ namespace: grant.namespace, name: grant.spec.route })
    : grant.spec.agent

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
  usesOf: (subject: string) => Use[],
  exposed: ToolFacts[],
  now: Date,
): UnusedGrant | undefined {
  const { kind, name, labels, annotations, manager, revision, spec } = grant
  const terms = 'route' in spec ? grantTermsOf(spec) : undefined
  const entries = 'route' in spec ? (terms?.tools ?? plainToolsOf(spec)) : undefined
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

  const needsWholeRoute = !entries && all.some(({ wholeRoute }) => wholeRoute)
  const used = subjects.length > 0
  const noTools = { tools: undefined, readOnly: undefined, arguments: undefined }
  const fewerTools = hasContent && kept.length === 0 ? noTools : { tools: kept }
  const candidates = used
    ? [...(unusedTools.length > 0 && !needsWholeRoute ? [{ subjects, ...fewerTools }] : []), { subjects }]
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
  }
}
