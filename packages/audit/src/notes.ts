import type { Note } from '@toolplane/api'
import { everyUser, limits } from '@toolplane/model'
import { uniqBy } from 'es-toolkit'
import { noteOn } from './alike-notes.ts'
import type { RouteAccess } from './route-access.ts'

export const groupsNote: Note = {
  code: 'groups',
  message: 'only the identity provider knows who is in a group; its members also have what the group has',
}

export const nameAToolNote: Note = {
  code: 'name-a-tool',
  message: 'any grant on the route allows connecting, so the smallest one depends on which tool is needed',
}

export const wildcardNote: Note = {
  code: 'wildcard',
  message: 'the name has * or ? in it, which a grant reads as a wildcard, so no grant gives just this',
}

const unknownCatalog = (route: string): Note =>
  noteOn(
    route,
    'unknown-catalog',
    (routes) => `the tools of ${routes} are not known, so granted names and globs stand in for them`,
  )

const notServed = (route: string, reason = 'RouteNotFound'): Note =>
  noteOn(
    route,
    'route-not-served',
    (routes, several) =>
      `${routes} ${several ? 'are' : 'is'} not served (${reason}), so no one can call ${several ? 'them' : 'it'}`,
  )

/** Where a route's rows cannot be the whole answer. */
export function notesOn(access: RouteAccess): Note[] {
  const { key, route, open, moment } = access
  if (!route) return [notServed(key, moment.world.route(key)?.refusal?.reason)]
  const holders = access.holders()
  const notes = holders.length === 0 || access.catalog() ? [] : [unknownCatalog(key)]
  if (open) {
    notes.push({
      code: 'open-gateway',
      message: `gateway ${route.gateway.key} lets everyone in, with no token`,
    })
  } else if (holders.includes(everyUser)) {
    notes.push({
      code: 'every-user',
      message: 'user:* is every person who can sign in at the main issuer and is not blocked',
    })
  }
  if (access.grantsToGroups()) notes.push(groupsNote)
  return notes
}

/** Each note once, and no more than an answer holds. */
export function fewNotes(notes: Note[]): Note[] {
  const distinct = uniqBy(notes, ({ message }) => message)
  const more = distinct.splice(limits.problemsPerAnswer).length
  return more > 0 ? [...distinct, { code: 'more', message: `and ${more} more` }] : distinct
}
