import { readableName } from '@toolplane/client/manifests'

/** Never that of an existing object, so an hour's grant cannot replace a standing one. */
export function newName(...parts: string[]): string {
  const [random = 0] = crypto.getRandomValues(new Uint32Array(1))
  return readableName(parts, random.toString(36))
}
