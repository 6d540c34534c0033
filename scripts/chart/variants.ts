import { agentContextModes, authModes, defaultClaimNames } from '@toolplane/model'

/** Every placeholder holds this, so one that the renderers changed past recognition is noticed. */
export const mark = /zz|6000\d/i

// Capitals show where a value is put in lower case, and two items how a list is joined.
const url = (name: string, port: number, path: string) => ({
  [`${name}.scheme`]: ['https', 'http'],
  [`${name}.host`]: [`${name}.ZZ.example`],
  [`${name}.port`]: [`${port}`, '80', '443', ''],
  [`${name}.path`]: [path],
})

const furtherIssuer = {
  name: 'zz-further',
  issuer: 'https://further.ZZ.example',
  audiences: ['ZZ-further-audience'],
  jwksUrl: 'https://further.ZZ.example/keys',
}

/**
 * What `toolplane.inputs` and `toolplane.route` give the generated files. First comes a placeholder, if any, and then
 * each value that may be rendered in a way of its own. An input that is usually empty has its placeholder second.
 * A group is tried in every combination, and other inputs in pairs.
 */
const groups: Record<string, unknown[]>[] = [
  {
    toolGateway: ['tool-gateway/zz-tool-gateway'],
    gateway: ['zz-gateway'],
    namespace: ['zz-namespace'],
    bridgeService: ['zz-bridge'],
    bridgeAddress: ['zz-address:9100'],
    issuer: ['https://ZZ.example/issuer'],
    audiences: [['ZZ-audience-1', 'ZZ-audience-2']],
    name: ['zz-name'],
    serverId: ['ZZ-server'],
  },
  { routingMode: ['static', 'gateway-api'] },
  {
    mode: [...authModes, undefined],
    ...url('public', 60002, ''),
    'public.host': ['public.ZZ.example', ''],
    scope: ['ZZ-scope-1 ZZ-scope-2', ''],
  },
  { identityClaim: ['ZZ-identity', defaultClaimNames.identityClaim, undefined] },
  { groupsClaim: ['ZZ-groups', defaultClaimNames.groupsClaim, undefined] },
  {
    clientIds: [[], ['ZZ-client-1', 'ZZ-client-2']],
    requiredClaims: [{}, { 'ZZ-claim': ['ZZ-value'] }],
    issuers: [[], [furtherIssuer]],
  },
  { agentContext: [...agentContextModes, undefined] },
  { toolsetAddress: ['zz-toolset-address:9200', ''] },
  { toolsetService: ['zz-toolset-service', ''] },
  { refusalStatus: ['403', '200'] },
  { agentClients: [{ 'ZZ-client': 'ZZ-agent' }, {}] },
  { corsOrigins: [['https://1.zz.example', 'https://2.zz.example'], []] },
  { callerHeaders: [['zz-caller-1', 'zz-caller-2'], []] },
  url('jwks', 60001, '/ZZ-keys?ZZ'),
  { ...url('upstream', 60003, '/ZZ-path'), 'upstream.port': ['60003', '80', '443'], sse: [false, true] },
  {
    upstreamAuth: ['header', 'forward', 'none'],
    providerHeader: [true, false],
    otherHeaders: [['a-zz-token', 'z-zz-token'], []],
  },
]

export const choices: Record<string, unknown[]> = Object.assign({}, ...groups)

export interface Variant {
  inputs: Record<string, unknown>
  /** For each input that is not at its first choice, the variant in which it is. */
  nearest: Map<string, Variant>
}

type Changes = [input: string, choice: number][]

/** Any of these has the bridge judge tokens. They act together, but their groups are too large to join. */
const tokenRules = ['mode', 'public.host', 'clientIds', 'requiredClaims', 'issuers']

/** Each routing mode has files of its own, so it gets all the variants. */
function worthTrying(changes: Changes): boolean {
  const inputs = changes.map(([input]) => input).filter((input) => input !== 'routingMode')
  const together = [tokenRules, ...groups.map(Object.keys)]
  return inputs.length <= 2 || together.some((group) => inputs.every((input) => group.includes(input)))
}

export function allVariants(): Variant[] {
  let all: Changes[] = [[]]
  for (const [input, values] of Object.entries(choices)) {
    const others = [...values.keys()].slice(1)
    const changed = all.flatMap((changes) => others.map((choice): Changes => [...changes, [input, choice]]))
    all = [...all, ...changed.filter(worthTrying)]
  }
  const variants = new Map<string, Variant>()
  for (const changes of all) {
    const chosen = new Map(changes)
    const without = (input: string) => variants.get(`${changes.filter(([other]) => other !== input)}`)
    variants.set(`${changes}`, {
      inputs: Object.fromEntries(
        Object.entries(choices).map(([input, values]) => [input, values[chosen.get(input) ?? 0]]),
      ),
      nearest: new Map(changes.map(([input]) => [input, without(input) as Variant])),
    })
  }
  return [...variants.values()]
}
