import type { Client, Manifest, Resource, WriteOptions, WriteResult } from '@toolplane/client'
import { limits } from '@toolplane/model/limits'
import pRetry from 'p-retry'
import { hasStatus, isUnconfirmed } from '../failure.ts'
import { combined } from '../writing.ts'

type ListKind = 'ToolGrant' | 'AgentGrant' | 'Block'

/** An object that lists subjects. */
export type SubjectList = Resource<ListKind>

export interface Selection {
  kind: ListKind
  namespace?: string
  matches?: (object: SubjectList) => boolean
}

export const names = (object: SubjectList, subject: string): boolean =>
  !!object.spec?.subjects.includes(subject)

async function select(client: Client, { kind, namespace, matches = () => true }: Selection) {
  const found: SubjectList[] = []
  for await (const object of client.listAll(kind, { namespace, limit: limits.pageSize })) {
    if (matches(object)) found.push(object)
  }
  return found
}

/** Each write is conditional. An apply would be one revision, but would bring back an object deleted meanwhile. */
async function removeFrom(client: Client, object: SubjectList, subject: string, options: WriteOptions) {
  const { kind, metadata, spec } = object
  const { namespace, name, revision: ifRevision } = metadata
  const subjects = spec?.subjects.filter((other) => other !== subject) ?? []
  if (subjects.length === 0) return client.delete(kind, name, { ...options, namespace, ifRevision })
  const narrower = { ...object, spec: { ...spec, subjects } } as Manifest<ListKind>
  const { revision } = (await client.put(narrower, { ...options, ifRevision })).metadata
  return { revision, changes: [{ kind, namespace, name, action: 'update' as const }], skipped: [] }
}

/** Takes a subject out of every selected object that the API manages. `before` is the selection as last read. */
export async function removeSubject(
  client: Client,
  selection: Selection,
  subject: string,
  options: WriteOptions,
): Promise<{ result: WriteResult; before: SubjectList[] }> {
  const results: WriteResult[] = []
  let unconfirmed: unknown
  const isOurs = (object: SubjectList) => object.metadata.manager === 'api'
  const attempt = async () => {
    const objects = await select(client, selection)
    // All at once, so that one write's wait or failure does not hold back another removal.
    const outcomes = await Promise.allSettled(
      objects
        .filter((object) => isOurs(object) && names(object, subject))
        .map(async (object) => results.push(await removeFrom(client, object, subject, options))),
    )
    const errors = outcomes.flatMap((outcome) => (outcome.status === 'rejected' ? outcome.reason : []))
    // A wait that ran out says "stored", which must not hide a removal that was not.
    unconfirmed ??= errors.find(isUnconfirmed)
    for (const error of errors) if (!isUnconfirmed(error)) throw error
    return objects
  }
  const before = await pRetry(attempt, {
    minTimeout: 20,
    maxTimeout: 500,
    randomize: true,
    shouldRetry: ({ error }) => hasStatus(error, 404, 412),
  })
  if (unconfirmed) throw unconfirmed
  return { result: combined(results), before }
}
