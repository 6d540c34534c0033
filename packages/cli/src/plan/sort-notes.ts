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

/** A write lists no gains, so by default the messages about them count as warnings. Only a plan tells of losses. */
export function printWarnings(warned: Warned, places: Place[] = ['gains', 'warnings']): void {
  warn(messagesOf(warned, ...places).map((message) => `warning: ${message}`))
  warn(messagesOf(warned, 'notes').map((message) => `note: ${message}`))
}
