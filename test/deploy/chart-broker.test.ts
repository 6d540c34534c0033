import { expect, test } from 'vitest'
import { render, withIssuer, withTargets } from '../support/chart.ts'

const podOf = (release, name) => release.one('Deployment', name).spec.template.spec
const holdersOf = (release, key) =>
  release
    .all('Deployment')
    .filter(({ spec }) => JSON.stringify(spec).includes(`"key":"${key}"`))
    .map(({ metadata }) => metadata.name)

test('only gateways may reach the broker, and only it holds the keys', async () => {
  const release = await render({ ...withIssuer, operator: { enabled: true } })
  const [{ from }] = release.one('NetworkPolicy', 'authz-bridge').spec.ingress
  expect(release.one('NetworkPolicy', 'token-broker').spec.ingress).toEqual([
    { ports: [{ port: 8090 }], from },
  ])
  for (const key of ['TOOLPLANE_BROKER_KEYS', 'TOOLPLANE_BROKER_ROOT_SECRET'])
    expect(holdersOf(release, key)).toEqual(['rel-token-broker'])
  expect(holdersOf(release, 'TOOLPLANE_BROKER_SECRET')).toEqual(['rel-agentgateway'])
})

test("clients' Secrets are mounted where the broker reads them, but never Toolplane's own", async () => {
  const entry = {
    name: 'git',
    issuer: 'https://git.example.com',
    namespaces: ['a'],
    hosts: ['git.example.com'],
  }
  const authorizationServers = [
    { ...entry, name: 'plain' },
    { ...entry, client: { id: 'x', secret: { name: 'git' } } },
  ]
  const values = { ...withIssuer, gateway: { policy: { authorizationServers } } }
  const release = await render({ ...values, tokenBroker: { clientSecrets: ['notes'] } })
  expect(podOf(release, 'token-broker').containers[0].volumeMounts.map(({ mountPath }) => mountPath)).toEqual(
    ['/etc/toolplane/credentials/notes', '/etc/toolplane/credentials/git'],
  )
  await expect(render({ ...values, tokenBroker: { clientSecrets: ['rel-secrets'] } })).rejects.toThrow(
    "Toolplane's own Secret",
  )
})

test.each(['static', 'gateway-api'])(
  'with no broker, %s mode needs none of its secrets',
  async (routingMode) => {
    const values = { ...withIssuer, ...withTargets([], { routingMode }), operator: { enabled: true } }
    const text = async (enabled) =>
      JSON.stringify((await render({ ...values, tokenBroker: { enabled } })).objects)
    expect(await text(true)).toMatch(/rel-token-broker[a-z.]*:8090/)
    expect(await text(false)).not.toMatch(/TOOLPLANE_BROKER|token-broker/)
  },
)
