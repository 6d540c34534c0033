import { publishDecisions } from '@toolplane/events'

export const publishBatch = (bus, { decisions, ...heading }) =>
  publishDecisions(bus, heading, Buffer.from(JSON.stringify(decisions).slice(1, -1)))
