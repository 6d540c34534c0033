import { Counter, Gauge, Histogram, type Registry } from 'prom-client'

export function toolsetMetrics(registry: Registry, now: () => { streams: number; leased: boolean }) {
  const registers = [registry]
  const gauge = (name: string, help: string, read: () => number) =>
    new Gauge({
      name,
      help,
      registers,
      collect() {
        this.set(read())
      },
    })
  gauge('toolplane_toolset_streams', "Clients' open streams.", () => now().streams)
  gauge('toolplane_toolset_leased', '1 while it lists from memory, under a lease.', () =>
    Number(now().leased),
  )
  return {
    requests: new Histogram({
      name: 'toolplane_toolset_request_seconds',
      help: 'MCP requests, by whether they were answered, refused, failed or given up by the client.',
      labelNames: ['method', 'outcome'],
      buckets: [0.001, 0.005, 0.025, 0.1, 0.5, 2.5, 10, 60],
      registers,
    }),
    turnedAway: new Counter({
      name: 'toolplane_toolset_turned_away_total',
      help: 'Requests that were not taken, by HTTP status.',
      labelNames: ['status'],
      registers,
    }),
    memberSessions: new Counter({
      name: 'toolplane_toolset_member_sessions_total',
      help: "Sessions opened with routes: for a client's first call, or since the one before had expired.",
      labelNames: ['cause'],
      registers,
    }),
  }
}
