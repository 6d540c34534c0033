import { warningsOfWrite } from '@toolplane/client/caveats'
import { warn } from '../terminal/output.ts'

type Place = 'gains' | 'losses' | 'warnings' | 'notes'

export interface Warned {
  warnings?: { code?: string; message: string }[]
}

const placeOfCode: Record<string, Place> = {
  'unlisted-gain': 'gains',
  'unlisted-loss': 'losses',
  // These say how to read the plan, and ask for nothing.
  groups: 'notes',
  'every-user': 'notes',
  'unknown-catalog': 'notes',
  'unread-members': 'notes',
}

export const messagesOf = ({ warnings = [] }: Warned, ...places: Place[]): string[] =>
  warnings
    .filter(({ code = '' }) => places.includes(placeOfCode[code] ?? 'warnings'))
    .map(({ message }) => message)

export const withoutNotes = <Result extends Warned>(result: Result): Result => ({
  ...result,
  warnings: result.warnings?.filter(({ code = '' }) => placeOfCode[code] !== 'notes'),
})

export function printNotes(warned: Warned, ...places: Place[]): void {
  warn(messagesOf(warned, ...places).map((message) => `warning: ${message}`))
  warn(messagesOf(warned, 'notes').map((message) => `note: ${message}`))
}

/** A write has no lists of gains and losses, so what belongs in them counts as a warning. */
export const printWarnings = (written: Warned): void =>
  printNotes({ warnings: warningsOfWrite(written) }, 'gains', 'losses', 'warnings')
