import { createKey } from '@toolplane/dev-env/issuer/identity'
import { mintToken, serveIssuer, type TokenOptions } from '@toolplane/dev-env/issuer/issuer'
import { freePort, loopbackUrl } from '@toolplane/dev-env/ports'

/** An identity provider of the test's own, which can change its key and have an outage. */
export async function startIssuer() {
  const port = await freePort()
  const identity = { issuer: loopbackUrl(port), key: await createKey() }
  let server = await serveIssuer(identity, port)
  return {
    url: identity.issuer,
    jwksUrl: server.jwksUrl,
    token: (subject: string, options?: TokenOptions) => mintToken(identity, subject, options),
    keyId: () => identity.key.kid,
    /** `kid` names the new key, in place of its thumbprint. */
    async rotateKey(kid?: string) {
      identity.key = { ...(await createKey()), ...(kid && { kid }) }
    },
    stop: () => server.stop(),
    async start() {
      server = await serveIssuer(identity, port)
    },
  }
}
