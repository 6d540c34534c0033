import type { HistoryEntry } from '@toolplane/client'
import { isKind, traitsOf } from '@toolplane/model/schemaless'
import { useCan } from '../session/session.ts'
import { PanelLink } from '../ui/links.tsx'

/** `changes` are those on screen, which a filter or a page may have cut, so no scope is taken from them. */
export function RevisionActions({ revision, changes }: { revision: number; changes: HistoryEntry[] }) {
  const can = useCan()
  const own = changes.filter(({ namespace }) => can('editor', namespace))
  const mayUndo = own.some(
    ({ kind, diff }) => isKind(kind) || diff.some(({ field }) => field === 'spec.approved'),
  )
  const first = own.find(({ kind }) => isKind(kind) && !traitsOf(kind).sticky)
  return (
    <>
      {mayUndo && (
        <PanelLink className="button quiet" panel="undo" args={{ revision }}>
          Undo
        </PanelLink>
      )}
      {first && (
        <PanelLink
          className="button quiet"
          panel="rollback"
          args={{ to: revision - 1, namespace: first.namespace }}
        >
          Roll back to before this
        </PanelLink>
      )}
    </>
  )
}
