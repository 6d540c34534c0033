import type { ListedServer, LocalCommand, Remote } from '@toolplane/importers'
import { quote } from 'shlex'

/** As a shell takes it, with its variables still variables. */
const shellWord = (word: string): string =>
  word
    .split(/(\$\{\w+\})/)
    .map((part, index) => (index % 2 ? `"${part}"` : part && quote(part)))
    .join('') || "''"

export const commandLine = ({ shown }: LocalCommand): string => shown.words.map(shellWord).join(' ')

export const variablesOf = ({ shown }: LocalCommand): string[] =>
  shown.env.map(([name, value]) => (value === undefined ? name : `${name}=${shellWord(value)}`))

export const placeOf = ({ header = 'Authorization', queryParameter }: NonNullable<Remote['key']>): string =>
  queryParameter ? `the parameter ${queryParameter}` : `the header ${header}`

const listing = (label: string, items: string[] = []) =>
  items.length > 0 ? [`${label}: ${items.join(', ')}`] : []

/** All that adding a server would do, without its keys. */
export function describeServer({ name, remote, command, problem, ...server }: ListedServer): string[] {
  if (problem) return [`${name}: left out: ${problem}`]
  const details = [
    ...(remote?.key ? [`sends a key in ${placeOf(remote.key)}`] : []),
    ...(command ? [`in ${command.shown.cwd}`, ...listing('with', variablesOf(command))] : []),
    ...listing('gets from this shell', server.reads),
    ...(server.envFile ? [`gets the variables in ${server.envFile}`] : []),
    ...listing('exposes only', server.allow),
    ...listing('hides', server.deny),
    ...server.notes,
  ]
  return [
    `${name}: ${command ? `runs ${commandLine(command)}` : remote?.url}`,
    ...details.map((line) => `    ${line}`),
  ]
}
