import {
  type Bus,
  type GatewayReport,
  gatewayReportChannel,
  reportEveryMs,
  rollCallChannel,
} from '@toolplane/events'

/** Reports on a timer of its own, so that a slow reload does not make the replica look dead. */
export function startReporter(
  bus: Bus,
  current: () => GatewayReport,
): { reportIfChanged(): void; leave(): void } {
  const channel = gatewayReportChannel(current().gateway)
  let last: string | undefined

  function send(): void {
    const report = current()
    const [before, now] = [last, JSON.stringify(report)]
    last = now
    if (!report.leaving || now !== before) bus.publish(channel, report)
  }

  const timer = setInterval(send, reportEveryMs)
  const subscriptions = [bus.subscribe(rollCallChannel, send), bus.onConnect(send)]
  return {
    reportIfChanged() {
      if (JSON.stringify(current()) !== last) send()
    },
    leave() {
      clearInterval(timer)
      for (const unsubscribe of subscriptions) unsubscribe()
      bus.publish(channel, { ...current(), leaving: true })
    },
  }
}
