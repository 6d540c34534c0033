// What gives a subject access, or denies it, as Revoke and Lift show it.
import type { AccessSource, Client, Resource } from '@toolplane/client'
import { isRevocable, withoutSubjects } from '@toolplane/client/manifests'
import { describeSource } from '@toolplane/client/sources'
import {
  describeRef,
  everyUser,
  type GrantKind,
  isCaller,
  limits,
  parseSubject,
} from '@toolplane/model/schemaless'
import { groupBy } from 'es-toolkit'
import type { ObjectChange } from '../history/object-changes.tsx'

/** One subject in one object's list. */
export interface Listing {
  kind: GrantKind | 'Team' | 'Block'
  namespace: string
  name: string
  subject: string
}

/** One reason why a subject has access, or is blocked. */
export interface Hold {
  subject: string
  sentence: string
  /** The grant behind it. */
  source?: AccessSource
  /** The name of the Block behind it. */
  block?: string
  /** What the console can take away to end it. */
  listing?: Listing
}

/** A route, perhaps for one tool, or an agent. With neither, it is about Blocks. */
export interface Place {
  route?: string
  tool?: string
  agent?: string
}

export const isOfBlocks = ({ route, agent }: Place): boolean => !route && !agent

export const idOfListing = (listing: Listing): string => `${describeRef(listing)} ${listing.subject}`

/** Whom a change puts into an object's list, and takes out of it. */
export function subjectsChanged({ diff = [] }: ObjectChange) {
  const list = diff.find(({ field }) => field === 'spec.subjects' || field === 'spec.members')
  return {
    added: (list?.added ?? list?.after ?? []) as string[],
    removed: (list?.removed ?? list?.before ?? []) as string[],
  }
}

async function listingOf(client: Client, subject: string, source: AccessSource, mayEditTeams: boolean) {
  const { kind, namespace = '', name, manager = '', holder, group, members } = source
  if (kind === 'ToolGateway' || group || members) return undefined
  if (holder === subject)
    return isRevocable({ metadata: { manager } }) ? { kind, namespace, name, subject } : undefined
  if (holder === everyUser || !mayEditTeams) return undefined
  const { metadata } = await client.get('Team', parseSubject(holder)?.id ?? '')
  return metadata.manager === 'api'
    ? ({ kind: 'Team', namespace: '', name: metadata.name, subject } as const)
    : undefined
}

async function blocksOf(client: Client, subjects: string[]): Promise<Hold[]> {
  const holds: Hold[] = []
  for await (const { metadata, spec } of client.listAll('Block', { limit: limits.pageSize })) {
    const { name, manager } = metadata
    const about = `${spec?.reason ? ` (${spec.reason})` : ''}${manager === 'api' ? '' : `, which ${manager} manages`}`
    for (const subject of subjects.filter((one) => spec?.subjects.includes(one)))
      holds.push({
        subject,
        block: name,
        sentence: `${subject} is still blocked by Block ${name}${about}.`,
        listing: manager === 'api' ? { kind: 'Block', namespace: '', name, subject } : undefined,
      })
  }
  return holds
}

export async function readHolds(
  client: Client,
  subjects: string[],
  place: Place,
  mayEditTeams: boolean,
): Promise<Hold[]> {
  if (isOfBlocks(place)) return blocksOf(client, subjects)
  const holds: Hold[] = []
  for (const subject of subjects) {
    const { items, blocked } = await client.accessSources({ subject, ...place })
    for (const found of items) {
      // A grant to one member of a team is that member's own, and can be ended like any other.
      const isMembers = !!found.members && isCaller(found.holder)
      const [who, source] = isMembers ? [found.holder, { ...found, members: undefined }] : [subject, found]
      holds.push({
        subject,
        source,
        sentence: describeSource(who, source) + (blocked ? ' A Block overrides that for now.' : ''),
        listing: await listingOf(client, who, source, mayEditTeams),
      })
    }
  }
  return holds
}

/** The documents that take these away, from the objects as they are now. */
export const withoutListings = (client: Client, listings: Listing[]) =>
  Promise.all(
    Object.values(groupBy(listings, describeRef)).map(async (ofObject) => {
      const { kind, namespace, name } = ofObject[0] as Listing
      const object = await client.get(kind, name, { namespace: namespace || undefined })
      const subjects = ofObject.map(({ subject }) => subject)
      return withoutSubjects(subjects, object as Resource<Listing['kind']>)
    }),
  )
