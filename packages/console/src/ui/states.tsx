import type { UseQueryResult } from '@tanstack/react-query'
import { ApiError, type Note } from '@toolplane/client'
import { describeTypedFault } from '@toolplane/model/schemaless'
import { uniq } from 'es-toolkit'
import { type ReactNode, useState } from 'react'
import { Sentence } from './text.tsx'

export const Loading = () => (
  <div className="loading" role="status" aria-label="Loading">
    <span />
    <span />
    <span />
  </div>
)

export const Empty = ({ title, children }: { title: string; children?: ReactNode }) => (
  <div className="empty">
    <strong>{title}</strong>
    {children && <p>{children}</p>}
  </div>
)

/** The console writes its manifests and requests itself, so their paths would mean nothing. */
export function messageOf(error: Error): string {
  const faults = error instanceof ApiError && /:invalid-/.test(error.problem.type) && error.problem.errors
  return faults && faults.length > 0 ? uniq(faults.map(describeTypedFault)).join('\n') : error.message
}

interface FailureProps {
  error: Error
  title?: string
  retry?(): void
}

export const Failure = ({ error, title = 'This could not be loaded', retry }: FailureProps) => (
  <div className="notice bad spread" role="alert">
    <div>
      <strong>{title}</strong>
      <p className="lines">
        <Sentence>{messageOf(error)}</Sentence>
      </p>
    </div>
    {retry && (
      <button type="button" onClick={() => retry()}>
        Try again
      </button>
    )}
  </div>
)

interface LoadedProps<Data> {
  query: Pick<UseQueryResult<Data>, 'data' | 'error'> & { refetch(): void }
  children(data: Data): ReactNode
}

/** After a failed read the old answer goes: it may no longer be true, or the reader's to see. */
export function Loaded<Data>({ query: { data, error, refetch }, children }: LoadedProps<Data>) {
  if (error) return <Failure error={error} retry={refetch} />
  return data === undefined ? <Loading /> : children(data)
}

const longList = /((?:\S+, ){4})(?:\S+, ){10,}/g

/** The middle of a long list of names is folded, so that it does not push a plan out of view. */
function NoteItem({ message }: Pick<Note, 'message'>) {
  const [whole, setWhole] = useState(false)
  const shown = whole ? message : message.replace(longList, '$1… ')
  return (
    <li>
      <Sentence>{shown}</Sentence>.{' '}
      {shown !== message && (
        <button type="button" className="quiet" onClick={() => setWhole(true)}>
          Show all
        </button>
      )}
    </li>
  )
}

export const Notes = ({ notes, tone = '' }: { notes: Note[]; tone?: string }) =>
  notes.length > 0 && (
    <ul className={tone ? `notice ${tone}` : 'notes'}>
      {notes.map(({ message }) => (
        <NoteItem key={message} message={message} />
      ))}
    </ul>
  )
