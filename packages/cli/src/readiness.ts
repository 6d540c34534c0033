import type { Resource } from '@toolplane/client'

export const readyCondition = ({ status }: Pick<Resource, 'status'>) =>
  status.conditions.find(({ type }) => type === 'Ready')

export function whyNotReady(resource: Pick<Resource, 'status'>): string | undefined {
  const ready = readyCondition(resource)
  return ready && ready.status !== 'True' ? `${ready.message} (${ready.reason})` : undefined
}
