import { useState } from 'react'
import { Field, Options } from '../ui/field.tsx'

const lifetimes = {
  1: 'In 1 hour',
  8: 'In 8 hours',
  24: 'In 1 day',
  168: 'In 7 days',
  720: 'In 30 days',
  2160: 'In 90 days',
  never: 'Never',
}

export function useExpiry() {
  const [hours, setHours] = useState('1')
  return {
    field: (
      <Field label="Expires">
        <select value={hours} onChange={({ target }) => setHours(target.value)}>
          <Options labels={lifetimes} />
        </select>
      </Field>
    ),
    expiresAt: () =>
      hours === 'never' ? undefined : new Date(Date.now() + Number(hours) * 3_600_000).toISOString(),
  }
}
