import { limits } from '@toolplane/model'
import * as fields from '@toolplane/model/fields'
import { setting } from '@toolplane/service-kit'
import { webhookTopics } from '@toolplane/store/queries/webhook-cursors'
import { z } from 'zod'

const signingKey = z
  .string()
  .regex(/^whsec_[A-Za-z0-9+/]{32,}={0,2}$/, 'must be whsec_ and at least 24 random bytes in base64')
  .transform((text) => Buffer.from(text.slice('whsec_'.length), 'base64'))

const webhook = z
  .strictObject({
    name: fields.objectName,
    url: fields.httpUrl,
    format: z.enum(['cloudevents', 'otlp', 'slack']).default('cloudevents'),
    secret: signingKey.optional(),
    headers: z
      .record(z.string().regex(/^[\w-]+$/), z.string().regex(/^[ -~]+$/, 'must be printable ASCII'))
      .default({}),
    proxy: z.url({ protocol: /^https?$/, error: 'must be a URL such as http://proxy:3128' }).optional(),
    events: z.array(z.enum(webhookTopics)).min(1).optional(),
    namespaces: z.array(fields.namespaceName).min(1).optional(),
    backfill: z.boolean().default(false),
  })
  .transform(({ events, ...given }) => ({
    ...given,
    events: [...new Set(events ?? (given.format === 'slack' ? (['requests'] as const) : webhookTopics))],
  }))
  .superRefine(({ format, secret, events, namespaces }, context) => {
    const refuse = (field: string, message: string) =>
      context.addIssue({ code: 'custom', path: [field], message })
    const onlyRequests = events.every((topic) => topic === 'requests')
    if (format !== 'slack' && !secret) refuse('secret', 'must be set, to sign what is sent')
    if (format === 'slack' && !onlyRequests) refuse('events', "Slack's format is only for requests")
    if (namespaces && !onlyRequests)
      refuse('namespaces', 'is only for a webhook whose events are ["requests"]')
  })

export type Webhook = z.output<typeof webhook>

export const webhookSettings = z.object({
  TOOLPLANE_WEBHOOKS: setting
    .json(
      z
        .array(webhook)
        .max(limits.webhooks)
        .refine((all) => new Set(all.map(({ name }) => name)).size === all.length, 'two have the same name'),
    )
    .optional()
    .describe(
      'Where to send changes, decisions and requests, as JSON. See [the SIEM](siem.md). It is a secret.',
    ),
  TOOLPLANE_CONSOLE_URL: fields.httpUrl
    .transform((url) => new URL(url).origin)
    .optional()
    .describe("For the link in a request's chat message."),
})

export type WebhookSettings = z.output<typeof webhookSettings>
