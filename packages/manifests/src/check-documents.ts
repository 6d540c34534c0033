import type { FieldProblem, WriteResult } from '@toolplane/api'
import {
  atOnce,
  describeRef,
  type Fault,
  formatPath,
  limits,
  type Stored,
  subjectsOf,
} from '@toolplane/model'
import {
  type CheckedDeletion,
  type CheckedManifest,
  checkDeletion,
  checkManifest,
  isDeletion,
  namesOf,
} from './check-manifest.ts'
import { type SourceDocument, tooManyDocuments } from './documents.ts'
import { ManifestError } from './manifest-error.ts'

export interface CheckedDocuments {
  manifests: (CheckedManifest & { document: number })[]
  deletions: (CheckedDeletion & { document: number })[]
  skipped: WriteResult['skipped']
  /** How many subjects and members the manifests list. */
  subjects: number
}

export function locate(
  { value, lineOf }: SourceDocument,
  document: number,
  { path, message }: Fault,
): FieldProblem {
  const { kind, namespace = '', name = '' } = namesOf(value)
  const object = kind && describeRef({ kind, namespace, name }).trim().slice(0, 400)
  return {
    document,
    object,
    line: lineOf?.(path),
    field: formatPath(path).slice(0, 400) || undefined,
    message,
  }
}

/** As `checkDocuments`, in steps between which a server may pause. */
export function* checkInSteps(
  documents: SourceDocument[],
  deletions: boolean,
  most: { documents: number; subjects: number } = {
    documents: limits.documentsPerApply,
    subjects: limits.subjectsPerApply,
  },
): Generator<void, CheckedDocuments> {
  if (documents.length === 0) throw new ManifestError([{ message: 'there are no documents' }])
  if (documents.length > most.documents) throw tooManyDocuments(most.documents)
  const checked: CheckedDocuments = { manifests: [], deletions: [], skipped: [], subjects: 0 }
  const problems: FieldProblem[] = []
  const firstSeen = new Map<string, number>()
  for (const [index, source] of documents.entries()) {
    if (problems.length > limits.problemsPerAnswer) break
    yield
    const document = index + 1
    const result =
      deletions && isDeletion(source.value) ? checkDeletion(source.value) : checkManifest(source.value)
    if ('foreign' in result) checked.skipped.push(result.foreign)
    else if ('faults' in result)
      for (const fault of result.faults.slice(0, limits.problemsPerAnswer + 1))
        problems.push(locate(source, document, fault))
    else {
      const id = describeRef('ref' in result ? result.ref : result.object)
      const first = firstSeen.get(id)
      if (first) {
        const message = `is a duplicate of document ${first}`
        problems.push(locate(source, document, { path: ['metadata', 'name'], message }))
      } else firstSeen.set(id, document)
      if ('ref' in result) checked.deletions.push({ document, ...result })
      else {
        checked.manifests.push({ document, ...result })
        checked.subjects += subjectsOf(result.object as Stored).length
      }
      if (checked.subjects > most.subjects) {
        const message = `one apply lists at most ${most.subjects} subjects and team members`
        throw new ManifestError([{ document, message }])
      }
    }
  }
  if (problems.length > 0) throw new ManifestError(problems)
  return checked
}

/** Checks every document of one apply, and throws as many of their faults at once as an answer shows. */
export function checkDocuments(documents: SourceDocument[], { deletions = false } = {}): CheckedDocuments {
  return atOnce(checkInSteps(documents, deletions))
}
