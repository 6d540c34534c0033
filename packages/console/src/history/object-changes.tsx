import type { FieldChange } from '@toolplane/client'
import { describeRef, keyOf } from '@toolplane/model/schemaless'
import { useState } from 'react'
import { FieldDiff } from '../ui/diff.tsx'
import { counted } from '../ui/text.tsx'

export interface ObjectChange {
  kind: string
  namespace?: string
  name: string
  action: string
  diff?: FieldChange[]
}

export const idOfObject = ({ kind, namespace = '', name }: Omit<ObjectChange, 'action'>): string =>
  describeRef({ kind, namespace, name })

export function ObjectChanges({ changes, first = 50 }: { changes: ObjectChange[]; first?: number }) {
  const [most, setMost] = useState(first)
  return (
    <ul className="changes">
      {changes.slice(0, most).map(({ kind, namespace = '', name, action, diff = [] }) => (
        <li key={`${kind} ${namespace}/${name}`}>
          <div className="row wrapping">
            <span className={`tag ${action}`}>{action}</span>
            <span className="muted">{kind}</span>
            <strong>{keyOf({ namespace, name })}</strong>
          </div>
          <FieldDiff diff={diff} />
        </li>
      ))}
      {changes.length > most && (
        <li>
          <button type="button" className="quiet" onClick={() => setMost(most + 100)}>
            Show more ({counted(changes.length - most, 'change')} hidden)
          </button>
        </li>
      )}
    </ul>
  )
}
