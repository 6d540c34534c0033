import type { HistoryEntry } from '@toolplane/client'
import { isKind, traitsOf } from '@toolplane/model/schemaless'
import { useCan } from '../session/session.ts'
import { PanelLink } from '../ui/links.tsx'

/** What Toolplane records by itself, such as an expiry or a probe's result, cannot be taken back. */
const isUndoable = ({ kind, diff }: HistoryEntry) =>
  diff.some(({ field }) => (isKind(kind) ? !/^(expired|claim)\b/.test(field) : field === 'spec.approved'))

interface Props {
  revision: number
  changes: HistoryEntry[]
  /** Whose history this is. Its rollback reaches no Team. */
  route?: string
}

/** `changes` are those on screen, which a filter or a page may have cut, so no scope is taken from them. */
export function RevisionActions({ revision, changes, route }: Props) {
  const can = useCan()
  const own = changes.filter(({ namespace }) => can('editor', namespace))
  const first = own.find(
    ({ kind, namespace }) => isKind(kind) && !traitsOf(kind).sticky && (namespace || !route),
  )
  return (
    <>
      {own.some(isUndoable) && (
        <PanelLink className="button quiet" panel="undo" args={{ revision }}>
          Undo
        </PanelLink>
      )}
      {first && (
        <PanelLink
          className="button quiet"
          panel="rollback"
          args={{ before: revision, namespace: first.namespace }}
        >
          Roll back to before this
        </PanelLink>
      )}
    </>
  )
}
