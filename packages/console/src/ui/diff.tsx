import type { FieldChange } from '@toolplane/client'
import { revealDefinition } from '@toolplane/model/schemaless'
import { diffLines } from 'diff'
import { chunk } from 'es-toolkit'
import { useMemo, useState } from 'react'
import { Wrappable } from './text.tsx'

interface Line {
  sign: '+' | '-' | ' '
  field?: string
  text: string
}

const classOf = { '+': 'added', '-': 'removed', ' ': undefined }

function Lines({ lines, first = Infinity }: { lines: Line[]; first?: number }) {
  const [most, setMost] = useState(first)
  return (
    <div className="diff">
      {lines.slice(0, most).map(({ sign, field, text }, index) => (
        // biome-ignore lint/suspicious/noArrayIndexKey: lines repeat, and never move
        <div key={index} className={classOf[sign]}>
          <span className="sign">{sign}</span>
          <span>
            {field && (
              <span className="key">
                <Wrappable>{`${field}: `}</Wrappable>
              </span>
            )}
            <Wrappable>{text}</Wrappable>
          </span>
        </div>
      ))}
      {lines.length > most && (
        <button type="button" className="quiet" onClick={() => setMost(most + 500)}>
          Show more ({(lines.length - most).toLocaleString()} hidden)
        </button>
      )}
    </div>
  )
}

const oneLine = (value: unknown) => revealDefinition(value).replace(/\n */g, ' ').trim()

/** A catalog's entry, by its name and the start of its digest. */
function itemText(item: unknown): string {
  const { name, digest } = Object(item)
  return typeof digest === 'string' ? `${oneLine(name)} (${digest.slice(0, 12)})` : oneLine(item)
}

const itemsPerLine = 6

function linesFor({ field, before, after, added, removed }: FieldChange): Line[] {
  function side(
    sign: Line['sign'],
    whole: unknown,
    items = Array.isArray(whole) ? whole : undefined,
  ): Line[] {
    if (!items) return whole === undefined ? [] : [{ sign, field, text: oneLine(whole) }]
    return chunk(items, itemsPerLine).map((some) => ({ sign, field, text: some.map(itemText).join(', ') }))
  }
  return [...side('-', before, removed), ...side('+', after, added)]
}

export function FieldDiff({ diff }: { diff: FieldChange[] }) {
  const lines = useMemo(() => diff.flatMap(linesFor), [diff])
  return lines.length > 0 && <Lines lines={lines} first={8} />
}

/** Nothing is folded away, since what a reviewer does not see would be approved too. */
export function DefinitionDiff({ before, after }: { before: unknown; after: unknown }) {
  const lines = useMemo(() => {
    const [was = '', now = ''] = [before, after].map((side) => (side ? revealDefinition(side) : ''))
    const parts = diffLines(was, now, { timeout: 500 }) ?? [
      { value: was, added: false, removed: true },
      { value: now, added: true, removed: false },
    ]
    return parts.flatMap(({ value, added, removed }) =>
      value
        .trimEnd()
        .split('\n')
        .map((text): Line => ({ sign: added ? '+' : removed ? '-' : ' ', text })),
    )
  }, [before, after])
  return <Lines lines={lines} />
}
