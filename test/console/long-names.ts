import { defaultGatewayKey } from '@toolplane/dev-env/boot/boot'
import { policy } from '../requests/support.ts'
import { startAuthorizationServer } from '../support/authorization-server.ts'
import { startSample } from '../support/console-sample.ts'
import { eventually } from '../support/eventually.ts'
import { oauthRoute, serverEntry, startProtectedUpstream } from '../support/linked-accounts.ts'
import { grant, manifest, route, team } from '../support/manifests.ts'
import { openRawSession, rpc, toolCall } from '../support/mcp-client.ts'
import { startUpstream } from '../support/upstream.ts'

const longName = 'user:maximiliane.featherstonehaugh@engineering.example.com'
const approver = 'user:bartholomew.oyelaran@operations.example.com'
const blocked = 'user:konstantina.papadopoulou@contractors.example.com'
const key = 'customer-success/knowledge-base-production'
const [list, publish] = ['list_knowledge_base_categories', 'publish_knowledge_base_article']

/** The sample installation with names as long as real ones. Each reader's views have a text that shows they loaded. */
export async function startLongNamedSample() {
  const [{ stack, apply }, upstream, server] = await Promise.all([
    startSample(),
    startUpstream({ tools: [list, publish, 'search_knowledge_base_articles'] }),
    startAuthorizationServer(),
  ])
  const notes = await startProtectedUpstream(server)
  for (const one of [upstream, server, notes]) stack.keep(one)
  const asking = { tools: ['publish_*'], requesters: [longName] }
  const { revision } = await apply(
    'Open the knowledge base to the people who answer customers at night',
    route(key, upstream.url),
    team('customer-success-engineering', [longName, approver, blocked]),
    grant(`${key}-readers`, 'knowledge-base-production', ['team:customer-success-engineering', longName], {
      tools: ['search_*', 'list_*'],
    }),
    manifest('AgentGrant', 'support-assistants', {
      agent: 'support-assistant',
      subjects: [longName, 'team:customer-success-engineering'],
    }),
    manifest('RoutePolicy', key, { log: { arguments: ['path'], outcome: true } }),
    manifest('Block', 'contract-ended', { subjects: [blocked], reason: 'The contract has ended' }),
    manifest('Toolset', 'customer-success/night-shift', { routes: ['knowledge-base-production'] }),
    policy('customer-success/publish', 'knowledge-base-production', { ...asking, approvers: [approver] }),
    policy('customer-success/emergency', 'knowledge-base-production', { ...asking, selfApprove: true }),
  )
  await stack.apply(
    manifest('GatewayPolicy', defaultGatewayKey, {
      authorizationServers: [serverEntry('notes', server, ['customer-success'])],
    }),
    oauthRoute('customer-success/meeting-notes', notes.url, 'notes', [longName]),
  )
  await stack.client.refreshTools('knowledge-base-production', {
    namespace: 'customer-success',
    wait: 'enforced',
  })
  const session = await eventually(() => stack.session(key, longName))
  await session.post(toolCall(publish))
  const { status } = await stack.get('Toolset', 'customer-success/night-shift')
  await eventually(async () => {
    const viaToolset = await openRawSession(status.url, { token: await stack.token(longName) })
    const { name } = (await viaToolset.post(rpc('tools/list'))).message.result.tools[0]
    await viaToolset.post(toolCall(name, { path: '/articles/troubleshooting/notifications.md' }))
  })
  const logged = (tool) =>
    eventually(async () => (await stack.client.decisions({ caller: longName, tool })).items[0].id)
  const [refused] = await Promise.all([publish, list].map(logged))
  const reason = 'The outage notice has to go out before the morning'
  const asked = { route: key, tools: [publish], duration: '1h', reason }
  const request = await (await stack.clientAs(longName)).requests.ask(asked)

  const page = `/routes/${key}`
  const tokenOf = (subject) => stack.token(subject, { api: true })
  const readers = [
    {
      token: stack.endpoints.token,
      views: {
        '/routes': 'UpstreamUnresolved',
        [page]: blocked,
        [`${page}?open=filter&open.route=${key}`]: 'Passes 3 of 3',
        [`${page}?open=revoke&open.route=${key}&open.subject=${longName}`]: 'Access remains',
        [`${page}/grants`]: 'production-readers',
        '/toolsets': 'The one entry',
        '/decisions': 'path=/articles',
        [`/decisions?open=why&open.decision=${refused}`]: 'no grant gives',
        '/unused': 'Partly used',
        '/history': reason,
        '/teams': blocked,
        [`/agents?search=${approver}`]: 'Revoke this member',
        '/blocks': 'The contract has ended',
        '/gateways': 'leader',
        [`/history?open=undo&open.revision=${revision}`]: 'Review plan',
      },
    },
    {
      token: await tokenOf(longName),
      views: { '/my-tools': 'Not linked', '/link/customer-success/meeting-notes': 'Signed in as' },
    },
    { token: await tokenOf(approver), views: { '/requests': longName, [`/requests/${request.id}`]: reason } },
    { token: await tokenOf(blocked), views: { '/': 'You are blocked' } },
  ]
  return { stack, readers }
}
