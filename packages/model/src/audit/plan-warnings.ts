import type { Note } from '../api/access.ts'
import { compileGlob } from '../glob.ts'
import { limits } from '../limits.ts'
import { describeRef, type Stored } from '../resources/stored.ts'
import { routeKeyOf, subjectsOf } from '../state/terms.ts'
import { sidesOf, type Trial } from './access-change.ts'
import { notesOn } from './notes.ts'
import { reachOf } from './reach.ts'
import { idOf } from './route-access.ts'

function entriesOf(object: Stored): string[] {
  if (object.kind === 'ToolGrant') return object.spec?.tools ?? []
  const { allow = [], deny = [] } = (object.kind === 'ToolRoute' && object.spec?.toolFilter) || {}
  return [...allow, ...deny]
}

function* unknownTeams(trial: Trial, object: Stored): Generator<Note> {
  for (const subject of subjectsOf(object)) {
    const team = idOf('team', subject)
    if (team !== undefined && !trial.after.objects.get('Team', team))
      yield { code: 'unknown-team', message: `${describeRef(object)} names ${subject}, which does not exist` }
  }
}

function* unmatchedEntries({ after }: Trial, written: Stored[]): Generator<Note> {
  let left: number = limits.accessComparisons
  for (const object of written) {
    const route = after.route(routeKeyOf(object) ?? '')?.served
    const tools = route && after.catalog(route)
    if (!tools) continue
    for (const entry of entriesOf(object)) {
      left -= tools.length
      if (left < 0) {
        yield {
          code: 'more',
          message: 'there are too many entries to check them all against the known tools',
        }
        return
      }
      const matches = compileGlob(entry)
      if (!tools.some(({ name }) => matches(name)))
        yield {
          code: 'unmatched-entry',
          message: `"${entry}" in ${describeRef(object)} matches no known tool`,
        }
    }
  }
}

/** What a reader of the plan should look at twice. */
export function planWarnings(trial: Trial): Note[] {
  const written = trial.effect.changes.flatMap(({ after }) => after ?? [])
  const stated = new Set(written.map(routeKeyOf))
  const routes = [...reachOf(trial.after, trial.effect).routes].filter(trial.visible)
  return [
    ...written.flatMap((object) => [...unknownTeams(trial, object)]),
    ...unmatchedEntries(trial, written),
    ...routes
      .filter((route) => stated.has(route) || trial.after.route(route))
      .flatMap((route) => notesOn(sidesOf(trial, route)[1])),
  ]
}
