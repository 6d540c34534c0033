import type { Manifest } from '@toolplane/api'
import { type Kind, kinds } from '@toolplane/model/schemaless'

export const buildManifest = <K extends Kind>(
  kind: K,
  metadata: Manifest['metadata'],
  spec: Manifest<K>['spec'],
) => ({ apiVersion: kinds[kind].apiVersion, kind, metadata, spec }) as Manifest<K> & { kind: K }

/** The chart follows this too, so `word` must mean the same to Go. */
export const readableForm = { characters: 50, word: '[a-z0-9]+', separator: '-' }

/** A valid name that reads like its parts. The suffix tells it from others. */
export function readableName(parts: string[], suffix: string): string {
  const { characters, word, separator } = readableForm
  const text = parts.join(' ').toLowerCase().slice(0, characters)
  return [...(text.match(new RegExp(word, 'g')) ?? []), suffix].join(separator)
}
