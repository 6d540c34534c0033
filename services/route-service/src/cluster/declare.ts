import type { ClusterObject } from '@toolplane/api'
import { checkManifest } from '@toolplane/manifests'
import { type Declared, type Fault, kinds, limits, maskQueries, type Refusal } from '@toolplane/model'

/** A message may quote a user's text or a URL's key, and must fit a condition and a Postgres value. */
export const fitted = (message: string): string =>
  maskQueries(message)
    .slice(0, limits.reasonLength)
    .replace(/\p{Cc}/gu, '\ufffd')
    .toWellFormed()

const invalid = (faults: Fault[]): Refusal => ({
  reason: 'Invalid',
  message: faults
    .map(({ path, message }) => (path.length ? `${path.join('.')}: ${message}` : message))
    .join('; '),
})

/** A cluster cannot take a refusal, so an unusable object is withdrawn rather than left at its older, wider spec. */
export function declare(given: ClusterObject): Declared {
  const { kind, namespace, name, source, specJson, url } = given
  const withdraw = ({ reason, message }: Refusal) =>
    ({ kind, namespace, name, source, withdrawn: { reason, message: fitted(message) } }) as Declared
  if (given.withdrawn) return withdraw(given.withdrawn)

  const spec: unknown = specJson && JSON.parse(specJson)
  const metadata = { name, namespace: namespace || undefined }
  const checked = checkManifest({ apiVersion: kinds[kind].apiVersion, kind, metadata, spec, status: { url } })
  if (!('object' in checked)) return withdraw(invalid('faults' in checked ? checked.faults : []))
  return { ...checked.object, source }
}
