import parseDuration from 'parse-duration'

/** The parser skips what it does not know, and takes `2` for milliseconds, so the form is checked first. */
export const durationSeconds = (text: string): number =>
  (/^(\d{1,6}(\.\d+)?[smhdw])+$/.test(text) && parseDuration(text, 's')) || 0
