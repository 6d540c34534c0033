import { limits } from '@toolplane/model'
import type { WebhookEvent } from './events.ts'
import type { Webhook } from './settings.ts'
import { slackMessage } from './slack-message.ts'

export interface Format {
  contentType: string
  eventsPerBatch: number
  /** One event, as JSON. */
  record(event: WebhookEvent, consoleUrl?: string): unknown
  /** The request's body, from its records' texts joined by commas. */
  wrap(records: string): string
}

const attribute = (key: string, stringValue: string) => ({ key, value: { stringValue } })
const resource = JSON.stringify({ attributes: [attribute('service.name', 'toolplane')] })

export const formats: Record<Webhook['format'], Format> = {
  cloudevents: {
    contentType: 'application/cloudevents-batch+json',
    eventsPerBatch: limits.webhookBatchEvents,
    record: (event) => event,
    wrap: (records) => `[${records}]`,
  },
  // OpenTelemetry's logs over HTTP, with the attributes that its conventions give to a CloudEvent.
  otlp: {
    contentType: 'application/json',
    eventsPerBatch: limits.webhookBatchEvents,
    record: ({ id, source, type, time, data }) => ({
      timeUnixNano: `${Date.parse(time)}000000`,
      attributes: Object.entries({ id, source, type }).map(([name, value]) =>
        attribute(`cloudevents.event_${name}`, value),
      ),
      body: { stringValue: JSON.stringify(data) },
    }),
    wrap: (records) =>
      `{"resourceLogs":[{"resource":${resource},"scopeLogs":[{"logRecords":[${records}]}]}]}`,
  },
  slack: {
    contentType: 'application/json',
    eventsPerBatch: 1,
    record: slackMessage,
    wrap: (record) => record,
  },
}
