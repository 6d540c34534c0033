import { useDraft } from '../data/drafts.ts'
import { Field, Options } from '../ui/field.tsx'
import type { Write } from './change-flow.tsx'

const lifetimes = {
  '1h': 'In 1 hour',
  '8h': 'In 8 hours',
  '1d': 'In 1 day',
  '7d': 'In 7 days',
  '30d': 'In 30 days',
  '90d': 'In 90 days',
  never: 'Never',
}

export function useExpiry() {
  const [lifetime, setLifetime] = useDraft('lifetime', '1h')
  const expiresIn = lifetime === 'never' ? undefined : lifetime
  return {
    field: (
      <Field label="Expires" hint={expiresIn && 'The time starts when you apply.'}>
        <select value={lifetime} onChange={({ target }) => setLifetime(target.value)}>
          <Options labels={lifetimes} />
        </select>
      </Field>
    ),
    /** Stores grants that end at the chosen time, which the API counts from their revision. */
    applying:
      (grants: object): Write =>
      async (client, options) => ({ ...(await client.apply(grants, { ...options, expiresIn })), expiresIn }),
  }
}
