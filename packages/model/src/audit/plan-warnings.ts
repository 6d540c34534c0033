import type { Note } from '../api/access.ts'
import { compileGlob } from '../glob.ts'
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

function* likelyMistakes(trial: Trial, object: Stored): Generator<Note> {
  for (const subject of subjectsOf(object)) {
    const team = idOf('team', subject)
    if (team !== undefined && !trial.after.objects.get('Team', team))
      yield { code: 'unknown-team', message: `${describeRef(object)} names ${subject}, which does not exist` }
  }
  const route = trial.after.route(routeKeyOf(object) ?? '')?.served
  const tools = route && trial.after.catalog(route)
  if (!tools) return
  for (const entry of entriesOf(object)) {
    const matches = compileGlob(entry)
    if (!tools.some(({ name }) => matches(name)))
      yield { code: 'unmatched-entry', message: `"${entry}" in ${describeRef(object)} matches no known tool` }
  }
}

/** What a reader of the plan should look at twice. */
export function planWarnings(trial: Trial): Note[] {
  const written = trial.effect.changes.flatMap(({ after }) => after ?? [])
  const stated = new Set(written.map(routeKeyOf))
  const routes = [...reachOf(trial.after, trial.effect).routes].filter(trial.visible)
  return [
    ...written.flatMap((object) => [...likelyMistakes(trial, object)]),
    ...routes
      .filter((route) => stated.has(route) || trial.after.route(route))
      .flatMap((route) => notesOn(sidesOf(trial, route)[1])),
  ]
}
