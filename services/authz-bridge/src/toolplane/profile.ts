import { Bus, natsSettings } from '@toolplane/events'
import { definitionReader } from '@toolplane/events/definitions'
import { Checker } from '@toolplane/fga/checker'
import { fgaSettings } from '@toolplane/fga/settings'
import { agentContextSettings, contextVerifier } from '@toolplane/identity/agent-context'
import { mcpObject } from '@toolplane/model'
import { defineService, replicaName, setting } from '@toolplane/service-kit'
import { z } from 'zod'
import { deadlineSettings } from '../decision/deadline.ts'
import { decisionMetrics } from '../decision/metrics.ts'
import { watchReadiness } from '../decision/readiness.ts'
import { grpcSettings, type RunningBridge, serveGrpc } from '../grpc-server.ts'
import { trafficPolicies } from '../traffic/policies.ts'
import { startTraffic } from '../traffic/traffic.ts'
import { type AskOpenFga, cachedAnswers } from './answer-cache.ts'
import { answerHealth } from './answer-health.ts'
import { startCallReporter } from './call-reporter.ts'
import { ChangedTools } from './changed-tools.ts'
import { requestChecker } from './check-request.ts'
import { streamChecker } from './check-stream.ts'
import { decider } from './decide.ts'
import { startDecisionLog } from './decision-log.ts'
import { laterPages } from './later-pages.ts'
import { startLease } from './lease.ts'
import { profileMetrics } from './metrics.ts'
import { instructionsScreen } from './pinned-content.ts'
import { requestHints } from './requests.ts'
import { resultHook } from './result-hook.ts'
import { sessionKeys } from './session-keys.ts'
import { sightingReporter } from './sightings.ts'
import { storedSource, toolplaneStore } from './stored-source.ts'
import { taskSealer } from './task-ids.ts'
import { contentTrimmer } from './trim-content.ts'
import { listTrimmer } from './trim-list.ts'
import { verdictCache } from './verdict-cache.ts'
import { listWithholder } from './withhold-list.ts'

const settingsSchema = z.object({
  ...grpcSettings,
  ...natsSettings,
  ...fgaSettings,
  ...agentContextSettings,
  ...deadlineSettings,
  TOOLPLANE_DECISION_CACHE: setting.flag
    .prefault('on')
    .describe("Whether to keep OpenFGA's answers until a change touches them."),
})

export const toolplaneProfile = defineService(
  'authz-bridge',
  settingsSchema,
  async (settings, runtime): Promise<RunningBridge> => {
    const { log } = runtime
    const bridge = replicaName()
    const deadlineSeconds = settings.TOOLPLANE_DECISION_DEADLINE_SECONDS
    const verify = contextVerifier(settings)
    const leased = () => lease.current() !== undefined
    const metrics = decisionMetrics(runtime)
    const { cache, listRefusals } = profileMetrics(runtime.metrics, leased)
    const checker = new Checker({
      url: settings.OPENFGA_URL,
      token: settings.OPENFGA_TOKEN,
      timeoutMs: deadlineSeconds * 1000,
    })
    const stores = toolplaneStore(checker, settings.OPENFGA_STORE_NAME)
    const bus = new Bus(settings, log)
    const decisionLog = startDecisionLog(bus, bridge, metrics, log)
    const readiness = watchReadiness(stores, log)
    const changed = new ChangedTools()
    const lease = startLease({
      bus,
      log,
      bridge,
      verifiesAgents: verify !== undefined,
      onPush: (push) => changed.follow(push),
      cachesFor(index, store) {
        const ask: AskOpenFga = (checks, now) => checker.check(store, checks, now)
        return settings.TOOLPLANE_DECISION_CACHE
          ? { answers: cachedAnswers(index, ask, cache), verdicts: verdictCache(index, changed, cache) }
          : { answers: { ask: (checks) => ask(checks, Date.now()) } }
      },
    })
    const decide = decider(lease, storedSource(checker, stores, changed, lease.lastIndex), changed, metrics)
    answerHealth(bus, bridge, leased, () => checker.findStore(settings.OPENFGA_STORE_NAME))
    const sessionKey = sessionKeys(checker, settings.OPENFGA_STORE_NAME, metrics.failed)
    const indexed = (server: string) => lease.lastIndex()?.routes.get(mcpObject(server))?.indexed
    const routeName = (server: string) => indexed(server)?.route ?? server
    const traffic = startTraffic({
      bus,
      registry: runtime.metrics,
      policyOf: trafficPolicies(lease, checker, stores),
      deadlineSeconds,
      onFailure: metrics.failed,
    })
    const calls = startCallReporter(bus)
    const reportSighting = sightingReporter(bus, changed, log)
    const withhold = listWithholder(routeName, (decision) => {
      listRefusals.inc({ reason: decision.reason })
      decisionLog.add(decision)
    })

    const served = await serveGrpc(settings, log, {
      check: requestChecker({
        decide,
        meter: traffic.meter,
        sessionKey,
        deadlineSeconds,
        verify,
        routeName,
        isHeldAt: (server, path) => lease.current()?.index.isHeldAt(server, path),
        requests: requestHints(lease),
        linksOf: (server) => indexed(server)?.links,
        isOlder: (server) => indexed(server)?.older === true,
        onPass: calls.allowed,
        record(decision) {
          metrics.decided(decision.allowed, decision.reason, decision.durationMs)
          decisionLog.add(decision)
        },
      }),
      checkResult: resultHook(
        listTrimmer({
          decide,
          deadlineSeconds,
          changed,
          laterPages: laterPages(lease.lastIndex, definitionReader(bus), log),
          reportSighting,
          withhold,
        }),
        streamChecker(decide, deadlineSeconds),
        taskSealer(sessionKey, deadlineSeconds),
        decisionLog.addResult,
        contentTrimmer(decide, deadlineSeconds, withhold, reportSighting),
        instructionsScreen({ lease, checker, stores, report: reportSighting, deadlineSeconds }),
        calls.answered,
      ),
      unready: () => (leased() ? undefined : readiness.unready()),
      async release() {
        traffic.stop()
        calls.stop()
        await Promise.all([lease.stop(), decisionLog.stop(), readiness.stop()])
        await Promise.all([bus.close(), checker.close()])
      },
    })
    log.info({ profile: 'toolplane', address: served.address }, 'deciding requests')
    return { ...served, leased }
  },
)
