const isDay = (text: string): boolean =>
  // A parser reads 31 February as a day in March.
  /^\d{4}-\d\d-\d\d$/.test(text) && new Date(text).toJSON()?.startsWith(text)

const atClock = (text: string, clock: string): string | undefined =>
  isDay(text) ? new Date(`${text}T${clock}`).toISOString() : text || undefined

// A date alone is a day in the reader's zone, in which times are shown. A time is the API's to judge.
export const startOf = (text: string) => atClock(text, '00:00:00')
export const endOf = (text: string) => atClock(text, '23:59:59.999')

/** Of some fields, by their labels, what is wrong with the first that holds neither a date nor a time. */
export function dateFault(fields: Record<string, string>): string | undefined {
  const [label] =
    Object.entries(fields).find(([, text]) => text && !isDay(text) && !/^[\d-]{10}T/.test(text)) ?? []
  return label && `${label} must be a date in the calendar, such as 2030-01-31.`
}
