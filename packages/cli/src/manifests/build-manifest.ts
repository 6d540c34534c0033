import { readableName } from '@toolplane/client/manifests'
import { shortHash } from '@toolplane/model/hash'

export { buildManifest } from '@toolplane/client/manifests'

/** A readable name that is the same for the same parts, so that repeating a command makes no second object. */
export const generatedName = (parts: string[], details: string[] = []): string =>
  readableName(parts, shortHash(JSON.stringify([parts, details])).slice(0, 12))
