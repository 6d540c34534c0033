import { revealDefinition } from '@toolplane/model/schemaless'
import { upperFirst } from 'es-toolkit'
import { type ReactNode, useState } from 'react'

/** A name with its invisible characters spelt out, so that none can pass for another. */
export const reveal = (name: string): string => revealDefinition(name).trim().slice(1, -1)

const longRun = /\S{16}/
// A short ending, such as `com`, stays with the word before it.
const joints = /(?<=\w[_/])(?=\w)|(?<=\.)(?=[a-z]{4})|(?=@)/i

/** An address or a name that must wrap does so at its punctuation, and not inside a word. */
export const Wrappable = ({ children: text }: { children: string }) =>
  longRun.test(text)
    ? // biome-ignore lint/suspicious/noArrayIndexKey: parts repeat, and never move
      text.split(joints).flatMap((part, index) => (index > 0 ? [<wbr key={index} />, part] : part))
    : text

/** A message with a capital, unless it starts with a name, in which case matters. */
export const Sentence = ({ children: text }: { children: string }) => (
  <Wrappable>{/^[a-z']+[,:]?(\s|$)/.test(text) ? upperFirst(text) : text}</Wrappable>
)

export const Name = ({ children }: { children: string }) => (
  <code title={reveal(children)}>
    <Wrappable>{reveal(children)}</Wrappable>
  </code>
)

const namesPerClick = 500

export function Names({ names, most: first = 6 }: { names: string[]; most?: number }) {
  const [most, setMost] = useState(first)
  return (
    <span className="names">
      {[...new Set(names.slice(0, most))].map((name) => (
        <Name key={name}>{name}</Name>
      ))}
      {names.length > most && (
        <button type="button" className="quiet" onClick={() => setMost(most + namesPerClick)}>
          +{(names.length - most).toLocaleString()} more
        </button>
      )}
    </span>
  )
}

export type Tone = 'good' | 'bad' | 'warn' | 'plain'

export const Badge = ({ tone, children }: { tone: Tone; children: ReactNode }) => (
  <span className={`badge ${tone}`}>{children}</span>
)

const moment = new Intl.DateTimeFormat(undefined, {
  dateStyle: 'medium',
  timeStyle: 'medium',
  hourCycle: 'h23',
})

export const Time = ({ children }: { children: string }) => (
  <time dateTime={children} title={children}>
    {moment.format(new Date(children))}
  </time>
)

export const counted = (count: number, noun: string): string =>
  `${count.toLocaleString()} ${noun}${count === 1 ? '' : 's'}`

export const includesText = (text: string, search: string): boolean =>
  text.toLowerCase().includes(search.trim().toLowerCase())

export const linesOf = (text: string): string[] => text.split('\n').flatMap((line) => line.trim() || [])
