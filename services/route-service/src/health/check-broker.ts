import type { HealthCheck } from '@toolplane/api'
import { failed, passed } from '@toolplane/api/health-checks'
import { brokerHealthChannel } from '@toolplane/events/links'
import type { Context } from '../context.ts'

const name = 'token-broker'

export async function checkBroker({ bus, settings }: Context): Promise<HealthCheck> {
  const answer = await bus.request(brokerHealthChannel, null, 3000).catch(() => undefined)
  if (!answer)
    return failed(
      name,
      'a route uses linked accounts, and no token broker answers',
      'Start `toolplane serve token-broker`; if it runs, its /readyz and its log say what it lacks.',
    )
  if (answer.unreadable > 0)
    return failed(
      name,
      `${answer.unreadable} linked accounts are encrypted with a key that it lacks`,
      'Put that key back in TOOLPLANE_BROKER_KEYS. If it is lost, those people must unlink and link again.',
    )
  if (!settings.TOOLPLANE_CONSOLE_URL)
    return failed(name, 'no one can link an account', "Set the route service's TOOLPLANE_CONSOLE_URL.")
  const left = answer.onOlderKeys
  return passed(
    name,
    left > 0 ? `${left} accounts are still on an older key` : 'all accounts are on its first key',
  )
}
