import type { Client, Resource, WriteOptions, WriteResult } from '@toolplane/client'
import { isRevocable, withoutSubjects } from '@toolplane/client/manifests'
import { type GrantKind, limits } from '@toolplane/model/schemaless'
import pRetry from 'p-retry'
import { hasStatus } from '../failure.ts'

type ListKind = GrantKind | 'Block'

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

/** Takes a subject out of every selected object that the API manages, in one revision. `before` is the selection as last read. */
export function removeSubject(
  client: Client,
  selection: Selection,
  subject: string,
  options: WriteOptions,
): Promise<{ result: WriteResult; before: SubjectList[] }> {
  const attempt = async () => {
    const before = await select(client, selection)
    const edits = before
      .filter((object) => isRevocable(object) && names(object, subject))
      .map((object) => withoutSubjects([subject], object))
    const nothing = { revision: 0, changes: [], skipped: [] }
    return { result: edits.length > 0 ? await client.apply(edits, options) : nothing, before }
  }
  return pRetry(attempt, {
    minTimeout: 20,
    maxTimeout: 500,
    randomize: true,
    shouldRetry: ({ error }) => hasStatus(error, 409),
  })
}
