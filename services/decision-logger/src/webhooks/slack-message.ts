import { type RequestData, typeOf, type WebhookEvent } from './events.ts'

/** Slack refuses a longer text. */
const sectionLength = 3000
const entities: Record<string, string> = { '&': '&amp;', '<': '&lt;', '>': '&gt;' }

/** Slack makes no mention or link of plain text. It is kept to one line, so that it cannot pass for another field. */
function plainSection(text: string) {
  const escaped = text
    .replace(/[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]+/gu, ' ')
    .replace(/[&<>]/g, (character) => entities[character] ?? '')
  const fitting =
    escaped.length > sectionLength ? `${escaped.slice(0, sectionLength - 1).replace(/&\w*$/, '')}…` : escaped
  return { type: 'section', text: { type: 'plain_text', text: fitting.toWellFormed(), emoji: false } }
}

function headingOf({ state, breakGlass }: RequestData): string {
  if (state === 'pending') return 'A request for access waits for an approver'
  if (breakGlass && state === 'approved') return 'Someone has taken break-glass access'
  return `A request for access ${state === 'lapsed' ? 'has' : 'was'} ${state}`
}

/** `text` is Markdown to Slack, and all that some other chat servers show. So no user's text goes there. */
export function slackMessage(event: WebhookEvent, consoleUrl?: string): object {
  if (event.type !== typeOf('request'))
    return { text: 'A message about a request for access was refused. `toolplane requests` lists them.' }
  const request = event.data as RequestData
  const { id, namespace, route, requester, displayName, tools, duration, reason, closedBy, comment } = request
  const where = consoleUrl ? `<${consoleUrl}/requests/${id}|open it>` : `\`toolplane requests ${id}\``
  const text = `${headingOf(request)}: ${where}`
  const lines = [
    `Who: ${requester}${displayName ? ` (${displayName})` : ''}`,
    `Route: ${namespace}/${route}, for ${duration}`,
    `Tools: ${tools.join(', ')}`,
    `Reason: ${reason}`,
    ...(closedBy ? [`Closed by: ${closedBy}`] : []),
    ...(comment ? [`Comment: ${comment}`] : []),
  ]
  return {
    text,
    unfurl_links: false,
    blocks: [{ type: 'section', text: { type: 'mrkdwn', text, verbatim: true } }, ...lines.map(plainSection)],
  }
}
