import { shortHash, statedClaims } from '@toolplane/model'
import { accessTokenType, type ProxyTokenExchange } from '@toolplane/proxy-config'
import { LRUCache } from 'lru-cache'
import { z } from 'zod'

// agentgateway's own figures.
const [cacheSize, defaultSeconds, marginSeconds, timeoutSeconds] = [8192, 300, 15, 10]

const granted = z.object({
  access_token: z.string().min(1),
  token_type: z.string().regex(/^bearer$/i),
  issued_token_type: z.literal(accessTokenType).nullish(),
  expires_in: z.int().min(0).nullish(),
})

/** Gives the upstream's token for a caller's. It throws a plain error, as a failure to reach the upstream does. */
export type ExchangeToken = (subjectToken: string | undefined, links: string) => Promise<string>

/** agentgateway's `oauthTokenExchange`, with its cache, which lasts as long as one config. */
export function tokenExchanger({ host, path, audiences, clientAuth }: ProxyTokenExchange): ExchangeToken {
  const basic = btoa([clientAuth.clientId, clientAuth.clientSecret].map(encodeURIComponent).join(':'))

  async function ask(subjectToken: string, links: string) {
    const answer = await fetch(`http://${host}${path}`, {
      method: 'POST',
      headers: { authorization: `Basic ${basic}`, accept: 'application/json' },
      body: new URLSearchParams({
        grant_type: 'urn:ietf:params:oauth:grant-type:token-exchange',
        subject_token: subjectToken,
        subject_token_type: accessTokenType,
        requested_token_type: accessTokenType,
        audience: audiences[0],
        links,
      }),
      redirect: 'manual',
      signal: AbortSignal.timeout(timeoutSeconds * 1000),
    })
    const body = await answer.text()
    if (!answer.ok) throw new Error(`token exchange returned status ${answer.status}`)
    return granted.parse(JSON.parse(body))
  }

  const cache = new LRUCache<string, { token: string; freshUntil: number }, [string, string]>({
    max: cacheSize,
    ignoreFetchAbort: true,
    async fetchMethod(_key, _stale, { context: [subjectToken, links] }) {
      const { access_token: token, expires_in: seconds } = await ask(subjectToken, links)
      const callersEnd = Number(statedClaims(subjectToken)?.exp ?? Infinity)
      const end = Math.min(Date.now() / 1000 + (seconds ?? defaultSeconds), callersEnd)
      return { token, freshUntil: (end - marginSeconds) * 1000 }
    },
  })

  return async (subjectToken, links) => {
    if (!subjectToken) throw new Error('invalid request')
    const key = shortHash(subjectToken) + links
    const forceRefresh = (cache.peek(key)?.freshUntil ?? Infinity) <= Date.now()
    return (await cache.forceFetch(key, { context: [subjectToken, links], forceRefresh })).token
  }
}
