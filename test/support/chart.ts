import { execFile } from 'node:child_process'
import { writeFile } from 'node:fs/promises'
import { join } from 'node:path'
import { promisify } from 'node:util'
import { findProgram } from '@toolplane/dev-env/install/find-program'
import { helmProgram } from '@toolplane/dev-env/programs/helm'
import { checkDocuments } from '@toolplane/manifests'
import { changesOfWrite, World } from '@toolplane/model'
import { once } from 'es-toolkit'
import { parseAllDocuments } from 'yaml'
import { temporaryDirectory } from './temporary-directory.ts'

export const chart = join(process.cwd(), 'deploy/helm/toolplane')
export const toolGateway = 'tool-gateway/rel-agentgateway'

const findHelm = once(() => findProgram(helmProgram, { onProgress: console.error }))

/** Helm never sees the developer's own kubeconfig. */
export async function helm(args: string[], values = {}): Promise<string> {
  const home = await temporaryDirectory()
  const file = join(home, 'values.json')
  await writeFile(file, JSON.stringify(values))
  const options = { env: { HOME: home, KUBECONFIG: join(home, 'none') }, maxBuffer: 2 ** 26 }
  return (await promisify(execFile)(await findHelm(), [...args, '--values', file], options)).stdout
}

export const documentsIn = (text: string) =>
  parseAllDocuments(text).flatMap((document) => {
    if (document.errors.length > 0) throw document.errors[0]
    return document.toJS() ?? []
  })

export const renderText = (values) => helm(['template', 'rel', chart, '--namespace', 'tools'], values)

export async function render(values) {
  const objects = documentsIn(await renderText(values))
  const all = (kind: string) => objects.filter((object) => object.kind === kind)
  const one = (kind: string, name: string) =>
    all(kind).find(({ metadata }) => metadata.name === `rel-${name}`)
  return {
    objects,
    all,
    one,
    proxyFile: () => one('ConfigMap', 'agentgateway-static-config').data['config.yaml'],
    /** What the route service makes of the release's manifests. */
    routeTable() {
      const documents = documentsIn(one('ConfigMap', 'manifests').data['manifests.yaml'])
      const { manifests } = checkDocuments(documents.map((value) => ({ value })))
      const edits = manifests.map(({ object }) => ({ ref: object, object }))
      const world = new World()
      const changes = changesOfWrite(world, { edits, manager: 'helm' }, new Date())
      world.replace(
        1,
        changes.map(({ after }) => after),
      )
      return world.routeTable(toolGateway).table
    },
  }
}

export const withIssuer = {
  auth: { issuer: 'https://idp.example.com/main', jwksUrl: 'https://idp.example.com/main/keys?v=2' },
}

export const withTargets = (extraMcpTargets: object[], rest = {}) => ({
  global: { agentgateway: { extraMcpTargets, ...rest } },
})

/** One of each sort that is rendered or spelt differently. */
export const sampleTargets = [
  { id: 'docs', host: 'docs.{{ .Release.Namespace }}.svc.cluster.local', port: 8000 },
  { id: 'Jira_Cloud.v2', host: 'MCP.Example.com', port: 443, scheme: 'https', path: '/v1/mcp?a=1&b=$HOME' },
  { id: 'old', host: 'old.tools.svc', port: 80, protocol: 'SSE', forwardToken: false },
  {
    id: 'github',
    host: 'github.tools.svc',
    port: 8082,
    credential_sources: [{ kind: 'caller_token', target: 'header' }],
  },
  { id: '123', host: 'partner.example.org', port: 9000, toolFilter: { allow: ['get_*'] }, pinTools: true },
  {
    id: 'wiki',
    host: 'wiki.team-a.svc',
    port: 80,
    forwardHeaders: ['X-Wiki-Login'],
    credential_sources: [{ kind: 'secret_ref', target: 'header', name: 'X-Api-Key' }],
  },
  { id: 'off', host: 'off.tools.svc', port: 1, enabled: false },
]

/** By name: values that change what every route says. */
export const sampleGateways = {
  'an issuer': withIssuer,
  'no tokens': { auth: { mode: 'none' } },
  'OAuth discovery': {
    ...withIssuer,
    gateway: {
      policy: { publicUrl: 'https://MCP.example.com/', signIn: { scopes: ['openid', 'api://a/b'] } },
    },
  },
  'optional tokens, agents and CORS': {
    auth: {
      ...withIssuer.auth,
      mode: 'optional',
      audiences: ['a&b', '<c>'],
      identityClaim: 'email',
      groupsClaim: 'roles',
    },
    gateway: {
      policy: {
        agentContext: 'optional',
        agentClients: { 10: 'ten', 9: 'a "quoted" <$bot>' },
        trustedUpstreams: ['*.example.org'],
        corsOrigins: ['https://app.example.com'],
      },
    },
  },
}
