import { Bus } from '@toolplane/events'
import { agentProbes } from '@toolplane/events/probes'
import type { KeySet } from '@toolplane/identity/key-keeper'
import { KeyRing } from '@toolplane/identity/key-ring'
import type { RouteTable } from '@toolplane/model'
import { serveProbes } from '@toolplane/probe'
import type { ProxySite } from '@toolplane/proxy-config'
import { defineService, formatAddress, replicaName, startWorker } from '@toolplane/service-kit'
import { TracedStage } from '@toolplane/service-kit/tracing'
import { Counter } from 'prom-client'
import { CallerTokens } from './caller-tokens.ts'
import { ConfigKeeper, closedConfig } from './config-keeper.ts'
import { ConfigLoader } from './config-loader.ts'
import { CredentialKeeper } from './credential-keeper.ts'
import { followTable } from './follow-table.ts'
import { probeTargets } from './probe-targets.ts'
import { type CurrentTable, ProxyDirectory } from './proxy-directory.ts'
import { ProxyLife } from './proxy-life.ts'
import { proxyProbe } from './proxy-probe.ts'
import { startRelay } from './relay.ts'
import { startReporter } from './reporter.ts'
import { serveConfig } from './serve-config.ts'
import { settings } from './settings.ts'
import { tokenSources } from './token-sources.ts'
import { exportUnauthorized } from './unauthorized-metric.ts'

const checkEveryMs = 200

/** Runs beside one proxy: writes its config, confirms that it serves it, and says so. */
export const gatewayAgent = defineService('gateway-agent', settings, async (given, runtime) => {
  const { log, metrics, resolve } = runtime
  const gateway = given.TOOLPLANE_GATEWAY
  const directory = new ProxyDirectory(given.TOOLPLANE_PROXY_DIR)
  const bridgeAddress = formatAddress(given.TOOLPLANE_BRIDGE_ADDRESS)
  const bridgeTimeoutSeconds = given.TOOLPLANE_BRIDGE_TIMEOUT_SECONDS
  const siteWith = (keys: KeySet[] = []): ProxySite => ({
    port: given.TOOLPLANE_PROXY_PORT,
    markerPort: given.TOOLPLANE_PROXY_MARKER_PORT,
    bridgeAddress,
    bridgeTimeoutSeconds,
    toolsetAddress: given.TOOLPLANE_TOOLSET_ADDRESS && formatAddress(given.TOOLPLANE_TOOLSET_ADDRESS),
    ...directory.keyFiles(keys),
    statsAddress: formatAddress(given.TOOLPLANE_PROXY_STATS_ADDRESS),
    readinessAddress: formatAddress(given.TOOLPLANE_PROXY_READINESS_ADDRESS),
  })
  const found = await directory.open(closedConfig(siteWith()))
  let saved = found.saved?.table.gateway === gateway ? found.saved : undefined

  // Several agents may share a process, and so a registry.
  const name = 'toolplane_proxy_config_writes_total'
  const writes =
    (metrics.getSingleMetric(name) as Counter | undefined) ??
    new Counter({ name, help: "Writes of the proxy's config, repeats included.", registers: [metrics] })

  const { TOOLPLANE_CONFIG_ADDRESS: configAddress, TOOLPLANE_PROXY_PORT: proxyPort } = given
  const configServer = await serveConfig(configAddress, proxyPort, (): ConfigKeeper => keeper)
  const { TOOLPLANE_BROKER_ADDRESS: brokerAddress, TOOLPLANE_BROKER_SECRET: secret } = given
  const broker =
    brokerAddress && secret ? { url: `http://${formatAddress(brokerAddress)}`, gateway, secret } : undefined
  const source = tokenSources(given.TOOLPLANE_CREDENTIALS_DIR, broker)
  const relay = await startRelay({
    callerTokens: new CallerTokens(
      directory.relayToken(),
      source,
      (): RouteTable | undefined => keeper.wanted?.table,
      log,
    ),
    proxyPort,
    bridgeAddress,
    bridgeTimeoutSeconds,
    token: directory.relayToken(),
    lastPort: found.config.relayPort,
  })
  const bus = new Bus(given, log)
  const probe = proxyProbe(given.TOOLPLANE_PROXY_MARKER_PORT, given.TOOLPLANE_PROXY_STATS_ADDRESS)
  exportUnauthorized(metrics, gateway, probe)
  const loader = new ConfigLoader(directory, probe, () => writes.inc(), found.config)
  const keys = new KeyRing({ log, settings: given, saved: found.config.keys, changed: () => worker.wake() })
  const credentials = new CredentialKeeper(
    given.TOOLPLANE_CREDENTIALS_DIR,
    directory.credentialFile,
    !!broker,
  )
  const keeper = new ConfigKeeper(
    (set) => ({ ...siteWith(set), relay: relay.site }),
    loader,
    keys,
    credentials,
  )

  const traced = new TracedStage('config served', log)
  const worker = startWorker({ task: 'configure the proxy', log, everyMs: checkEveryMs }, async (signal) => {
    await keeper.advance(signal).catch((error) => {
      if (!signal.aborted) keeper.problem = `cannot write the proxy's config: ${error.message}`
      throw error
    })
    reporter.reportIfChanged()
    traced.finish(({ revision }) => revision <= (keeper.serving?.revision ?? 0))
    const { confirmed } = keeper
    if (confirmed && confirmed.table !== saved?.table) await directory.writeTable(confirmed)
    saved = confirmed ?? saved
  })

  function take(current: CurrentTable): void {
    keeper.wanted = current
    const { revision, traceparent } = current.pointer
    if (current !== saved) traced.begin({ revision, gateway }, traceparent)
    keys.follow(current.table.access?.auth)
    worker.wake()
  }
  if (saved) take(saved)
  const follower = followTable({ bus, gateway, log }, saved, take)
  const targets = probeTargets(given.TOOLPLANE_CREDENTIALS_DIR, () => keeper.wanted?.table)
  const upstreamProbes = serveProbes({ bus, resolve }, agentProbes(gateway), targets)

  const life = new ProxyLife(probe)
  const watcher = startWorker({ task: 'watch the proxy', log, everyMs: checkEveryMs }, () => life.observe())

  const replica = replicaName()
  const reporter = startReporter(bus, () => ({
    gateway,
    replica,
    serving: keeper.serving,
    problem: follower.problem() ?? keeper.problem ?? keys.problem,
    unusable: keeper.unusable,
    refused: keeper.refused,
    url: given.TOOLPLANE_GATEWAY_URL,
    proxyVersion: life.version,
    // A proxy that drains closes its marker early. No change need wait for it: the bridge refuses its stale routes.
    leaving: (life.stopping && loader.seen === undefined) || undefined,
    toolsets: !!given.TOOLPLANE_TOOLSET_ADDRESS,
  }))

  return {
    unready: () => keeper.unready(),
    async stop() {
      await Promise.all([follower.stop(), worker.stop(), watcher.stop(), upstreamProbes.stop()])
      await Promise.all([configServer?.stop(), relay.stop()])
      keys.stop()
      reporter.leave()
      await Promise.all([bus.close(), probe.close()])
    },
  }
})
