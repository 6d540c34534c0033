// agentgateway renames a server's request, so that the client's reply says which target it is for.
import type { RequestId } from './refusal.ts'

export const idForClient = (target: string, id: RequestId): string =>
  `agw_${target}_${typeof id === 'number' ? 'n' : 's'}_${id}`

export function idForUpstream(id: unknown): unknown {
  const [, number, text] = /^agw_[^_]*_(?:n_(-?\d+)|s_(.*))$/s.exec(String(id)) ?? []
  return number ? Number(number) : (text ?? id)
}
