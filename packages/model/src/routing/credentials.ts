import { shortHash } from '../hash.ts'
import type { GatewayPolicySpec } from '../resources/policies.ts'
import type { ClientSecretSpec } from '../resources/upstream-identity.ts'
import type { CredentialSpec } from '../resources/upstream-security.ts'
import type { RouteConfig } from './route-table.ts'

export const defaultCredentialsDirectory = '/etc/toolplane/credentials'

const customaryKeys = { token: 'token', ca: 'ca.crt', clientCertificate: 'tls.crt' }

/** The Secrets that a gateway's agent needs, each mounted at `<credentials directory>/<its name>/`. */
export const secretsOf = ({
  credentials = [],
  tokenExchange,
}: Pick<GatewayPolicySpec, 'credentials' | 'tokenExchange'> = {}): string[] =>
  [...new Set([...credentials, tokenExchange?.client].flatMap((holder) => holder?.secret?.name ?? []))].sort()

export const clientSecretKey = 'clientSecret'

export const clientSecretFile = ({ file, name, key = clientSecretKey }: ClientSecretSpec): string =>
  file ?? `${name}/${key}`

/** Relative to the credentials directory. */
export const fileOf = ({ file, secret, type = 'token' }: CredentialSpec): string =>
  file ?? `${secret?.name}/${secret?.key ?? customaryKeys[type]}`

export const keyFileOf = (credential: CredentialSpec): string =>
  credential.secret && !credential.secret.key ? `${credential.secret.name}/tls.key` : fileOf(credential)

/** Something that the proxy must have in a file to serve a route. Its `id` is unique in a route table. */
export type RequiredFile = { id: string } & (
  | { type: 'token'; file: string }
  | { type: 'ca'; file: string }
  | { type: 'ca'; pem: string }
  | { type: 'clientCertificate'; file: string; keyFile: string }
)

export const [clientSecretNeed, brokerNeed] = ['the secret of tokenExchange.client', 'the token broker']

/** The ids of all that a gateway's agent may report unusable for a route. The proxy gets only the files. */
export const needsOf = (route: RouteConfig): string[] => [
  ...requiredFilesOf(route).map(({ id }) => id),
  ...(route.exchange ? [clientSecretNeed] : []),
  ...(route.oauth ? [brokerNeed] : []),
]

export function requiredFilesOf({ credential, tls = {} }: RouteConfig): RequiredFile[] {
  const { ca, caCredential, clientCertificate: client } = tls
  const needs: RequiredFile[] = []
  if (credential) needs.push({ type: 'token', id: `token ${credential.name}`, file: credential.file })
  if (ca) needs.push({ type: 'ca', id: `inline ca ${shortHash(ca)}`, pem: ca })
  if (caCredential) needs.push({ type: 'ca', id: `ca ${caCredential.name}`, file: caCredential.file })
  if (client) needs.push({ type: 'clientCertificate', id: `clientCertificate ${client.name}`, ...client })
  return needs
}
