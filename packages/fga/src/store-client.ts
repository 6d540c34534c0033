import {
  ConsistencyPreference,
  CredentialsMethod,
  OpenFgaApi,
  type TupleKey as WireTuple,
} from '@openfga/sdk'
import type { Tuple } from '@toolplane/model'
import { expiryCondition } from './authorization-model.ts'
import type { FgaSettings } from './settings.ts'

/** When one connection fails, those kept beside it most likely have too, and each would cost a timeout. */
class ReconnectingApi extends OpenFgaApi {
  constructor(...given: ConstructorParameters<typeof OpenFgaApi>) {
    super(...given)
    this.axios?.interceptors.response.use(undefined, (error) => {
      const { httpAgent, httpsAgent } = this.axios?.defaults ?? {}
      if (!error.response) for (const agent of [httpAgent, httpsAgent]) agent.destroy()
      throw error
    })
  }
}

/** No retries: a Write that timed out may still land, and only the fence makes a second attempt safe. */
export const connectFga = ({ OPENFGA_URL, OPENFGA_TOKEN }: FgaSettings): OpenFgaApi =>
  new ReconnectingApi({
    apiUrl: OPENFGA_URL.replace(/\/+$/, ''),
    credentials: OPENFGA_TOKEN
      ? { method: CredentialsMethod.ApiToken, config: { token: OPENFGA_TOKEN } }
      : undefined,
    retryParams: { maxRetry: 0 },
    baseOptions: { headers: {}, timeout: 5000 },
  })

export const toWire = ({ user, relation, object, expiresAt }: Tuple): WireTuple => ({
  user,
  relation,
  object,
  condition:
    expiresAt === undefined
      ? undefined
      : { name: expiryCondition, context: { expires_at: new Date(expiresAt).toISOString() } },
})

/** A condition that is not exactly ours reads as NaN, which equals no wanted expiry, so the tuple is replaced. */
function fromWire({ user, relation, object, condition }: WireTuple): Tuple {
  if (!condition) return { user, relation, object }
  const { expires_at: expiry, ...extra } = (condition.context ?? {}) as Record<string, unknown>
  const ours = condition.name === expiryCondition && Object.keys(extra).length === 0
  return { user, relation, object, expiresAt: ours ? Date.parse(String(expiry)) : Number.NaN }
}

/** The tuples of one object, or of the whole store, a page at a time. The pages are not one snapshot. */
export async function* readTuples(
  api: OpenFgaApi,
  storeId: string,
  object?: string,
): AsyncGenerator<Tuple[]> {
  let token: string | undefined
  do {
    const page = await api.read(storeId, {
      tuple_key: object ? { object } : undefined,
      page_size: 100,
      continuation_token: token,
      consistency: ConsistencyPreference.HigherConsistency,
    })
    yield page.tuples.map(({ key }) => fromWire(key))
    token = page.continuation_token || undefined
  } while (token)
}

export async function readObject(api: OpenFgaApi, storeId: string, object: string): Promise<Tuple[]> {
  const tuples: Tuple[] = []
  for await (const page of readTuples(api, storeId, object)) tuples.push(...page)
  return tuples
}
