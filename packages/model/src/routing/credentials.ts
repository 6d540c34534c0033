import type { GatewayPolicySpec } from '../resources/policies.ts'
import type { CredentialSpec } from '../resources/upstream-security.ts'

export const defaultCredentialsDirectory = '/etc/toolplane/credentials'

/** The header in which CAIPE sends a person's token for a provider such as GitHub. */
export const providerTokenHeader = 'x-caipe-provider-token'

const customaryKeys = { token: 'token', ca: 'ca.crt', clientCertificate: 'tls.crt' }

/** The Secrets that a gateway's agent needs, each mounted at `<credentials directory>/<its name>/`. */
export const secretsOf = (policy: Pick<GatewayPolicySpec, 'credentials'> | undefined): string[] =>
  [...new Set(policy?.credentials?.flatMap(({ secret }) => secret?.name ?? []))].sort()

/** Relative to the credentials directory. */
export const fileOf = ({ file, secret, type = 'token' }: CredentialSpec): string =>
  file ?? `${secret?.name}/${secret?.key ?? customaryKeys[type]}`

export const keyFileOf = (credential: CredentialSpec): string =>
  credential.secret && !credential.secret.key ? `${credential.secret.name}/tls.key` : fileOf(credential)
