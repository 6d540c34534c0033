import type { Note, PlanResult, planQuery } from '@toolplane/api'
import { ManifestError } from '@toolplane/manifests'
import {
  type Change,
  type Declared,
  describeRef,
  type Edit,
  type Fault,
  limits,
  type Refusal,
  refOf,
} from '@toolplane/model'
import type { z } from 'zod'
import type { Principal } from '../http/authenticate.ts'

export interface WriteRequest {
  principal: Principal
  query: z.output<typeof planQuery>
}

/** `document` is its place in the request, counted from one. */
export type RequestedEdit = Edit & { document?: number }

export type DocumentFault = Fault & { document: number }

/** A write that has passed every check. */
export interface Decided {
  edits: RequestedEdit[]
  changes: Change[]
  now: Date
  /** What the checks let pass with a warning. */
  doubts: Note[]
}

/** A write that is stored, or that had nothing to store. */
export interface Committed {
  revision: number
  decided: Decided
  account(): Promise<Omit<PlanResult, 'revision'>>
}

/** Why an edit cannot be stored as it is. */
export interface Objection {
  edit: RequestedEdit
  field: string
  message: string
}

export function refuseAny(objections: Objection[]): void {
  if (objections.length === 0) return
  throw new ManifestError(
    objections.slice(0, limits.problemsPerAnswer + 1).map(({ edit, field, message }) => ({
      document: edit.document,
      object: describeRef(edit.ref),
      field,
      message,
    })),
  )
}

/** For a writer that cannot take a refusal, such as a cluster: each edit objected to withdraws its object. */
export function withdrawAny(
  edits: RequestedEdit[],
  objections: Objection[],
  refusalOf: (objection: Objection) => Refusal,
): RequestedEdit[] {
  const refusals = new Map(objections.map((one) => [describeRef(one.edit.ref), refusalOf(one)]))
  if (refusals.size === 0) return edits
  return edits.map((edit) => {
    const withdrawn = refusals.get(describeRef(edit.ref))
    if (!withdrawn) return edit
    return { ...edit, object: { ...refOf(edit.ref), source: edit.object?.source, withdrawn } as Declared }
  })
}
