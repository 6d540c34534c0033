const atClock = (text: string, clock: string): string | undefined => {
  const time = /^\d{4}-\d\d-\d\d$/.test(text) ? Date.parse(`${text}T${clock}`) : Number.NaN
  return Number.isNaN(time) ? text || undefined : new Date(time).toISOString()
}

// A date alone is a day in the reader's zone, in which times are shown. Anything else is the API's to judge.
export const startOf = (text: string) => atClock(text, '00:00:00')
export const endOf = (text: string) => atClock(text, '23:59:59.999')
