import { Counter, Gauge, type Registry } from 'prom-client'

export function brokerMetrics(registry: Registry) {
  const registers = [registry]
  const counter = (name: string, help: string, labelNames = ['outcome']) =>
    new Counter({ name: `toolplane_broker_${name}_total`, help, labelNames, registers })
  return {
    requests: counter(
      'token_requests',
      "Gateways' requests for a person's token: ok, or OAuth's error code.",
    ),
    links: counter('link_steps', 'Attempts to begin and to finish linking an account.', ['step', 'outcome']),
    refreshes: counter('refreshes', 'Uses of a refresh token: ok, failed, or dead, which ends the link.'),
    revocations: counter('revocations', 'Requests to revoke: ok, unsupported, failed or abandoned.'),
    accounts: new Gauge({
      name: 'toolplane_broker_accounts',
      help: 'Accounts that are linked, unrevoked, unreadable for want of their key, or on an older key.',
      labelNames: ['state'],
      registers,
    }),
  }
}

export type BrokerMetrics = ReturnType<typeof brokerMetrics>
