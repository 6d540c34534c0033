import type { Bus } from '@toolplane/events'
import { type BridgeHealth, bridgeHealthChannel } from '@toolplane/events/bridge-health'
import pTimeout from 'p-timeout'

const openFgaTimeoutMs = 2000

/** Only bridges can say how OpenFGA looks from where decisions are made. */
export function answerHealth(
  bus: Bus,
  bridge: string,
  leased: () => boolean,
  findStore: () => Promise<string | undefined>,
): void {
  bus.subscribe(bridgeHealthChannel, async () => {
    const openFga = await pTimeout(findStore(), { milliseconds: openFgaTimeoutMs }).then(
      (store): BridgeHealth['openFga'] => (store ? 'ok' : 'no_store'),
      () => 'failing' as const,
    )
    return { bridge, leased: leased(), openFga }
  })
}
