import type { Resource } from '@toolplane/client'

export const readyCondition = ({ status }: Resource) => status.conditions.find(({ type }) => type === 'Ready')

export function whyNotReady(resource: Resource): string | undefined {
  const ready = readyCondition(resource)
  return ready && ready.status !== 'True' ? `${ready.message} (${ready.reason})` : undefined
}
