import { execFile } from 'node:child_process'
import { readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'
import { promisify } from 'node:util'
import { findProgram } from '@toolplane/dev-env/install/find-program'
import { promtoolProgram } from '@toolplane/dev-env/programs/promtool'
import { expect, test } from 'vitest'
import { parse } from 'yaml'
import { temporaryDirectory } from '../support/temporary-directory.ts'

const rulesFile = fileURLToPath(new URL('../../deploy/alerts.yaml', import.meta.url))
const rules = parse(readFileSync(rulesFile, 'utf8')).groups.flatMap(({ rules }) => rules)

const replica = 'part="gateway",gateway="edge",replica="a"'

/**
 * An hour of one series, a sample a minute, in promtool's notation: `1+2x3` is 1 3 5 7, and `_` is no sample.
 * The alert must fire at the end of `fires`, and never during any of `quiet`.
 */
const cases = {
  ToolplaneRevisionNotEnforced: {
    series: `toolplane_lag_seconds{${replica}}`,
    fires: '0+0x57 90 150 210',
    quiet: ['5+0x60', '0+0x30 90 0+0x28'],
  },
  ToolplaneApiAbsent: {
    series: 'toolplane_revision{}',
    fires: '7+0x50',
    quiet: ['7+0x60', '7+0x30 _x4 7+0x25'],
  },
  ToolplaneApiFailing: {
    series: 'toolplane_api_request_seconds_count{status="503"}',
    fires: '0+1x60',
    quiet: ['3+0x60', '0+0x30 9+0x29'],
    unrelated: 'toolplane_api_request_seconds_count{status="504"}',
  },
  ToolplanePublisherBehind: {
    series: 'toolplane_publisher_lag_seconds{}',
    fires: '0+0x57 40 100 160',
    quiet: ['9+0x60', '0+0x30 40 0+0x28'],
  },
  ToolplaneConfigRefused: {
    series: 'toolplane_gateway_configs_refused{gateway="edge"}',
    fires: '0+0x57 1 1 1',
    quiet: ['0+0x30 1 0+0x28'],
  },
  ToolplaneGatewayDown: {
    series: 'toolplane_gateway_replicas{gateway="edge"}',
    fires: '2+0x50 0+0x9',
    quiet: ['1+0x30 0 0 1+0x27'],
  },
  ToolplaneReplicaFailing: {
    series: `toolplane_replica_failing{${replica}}`,
    fires: '0+0x50 1+0x9',
    quiet: ['0+0x30 1 1 0+0x27'],
  },
  ToolplaneTuplesRejected: {
    series: 'toolplane_tuple_scopes_rejected{}',
    fires: '0+0x50 1+0x9',
    quiet: ['0+0x30 1 1 0+0x27'],
  },
  ToolplaneTupleDrift: {
    series: 'toolplane_tuple_drift_total{}',
    fires: '0+0x50 1+0x9',
    quiet: ['4+0x30 0+0x29'],
  },
  ToolplaneDriftScanOverdue: {
    series: 'toolplane_drift_scan_timestamp_seconds{}',
    fires: '0+0x60',
    quiet: ['0+60x60', '0+0x35 2100+0x24'],
  },
  ToolplaneChecksFailing: {
    series: 'toolplane_bridge_decisions_total{reason="check_failed"}',
    fires: '0+1x60',
    quiet: ['0+0x30 9+0x29'],
    unrelated: 'toolplane_bridge_decisions_total{reason="no_tool_grant"}',
  },
  ToolplaneBridgeUnleased: {
    series: 'toolplane_bridge_leased{instance="a"}',
    fires: '1+0x50 0+0x9',
    quiet: ['1+0x30 0 0 1+0x27'],
  },
  ToolplaneToolsetServerDown: {
    series: 'toolplane_toolset_servers{}',
    fires: '2+0x50 0+0x9',
    quiet: ['1+0x30 0 0 1+0x27'],
  },
  ToolplaneToolsetServerUnleased: {
    series: 'toolplane_toolset_leased{instance="a"}',
    fires: '1+0x50 0+0x9',
    quiet: ['1+0x30 0 0 1+0x27'],
  },
  ToolplaneDecisionsNotStored: {
    series: 'toolplane_bridges_unlogged{}',
    fires: '0+0x50 1+0x9',
    quiet: ['0+0x30 1 1 0+0x27'],
  },
  ToolplaneBrokerFailing: {
    series: 'toolplane_broker_token_requests_total{outcome="temporarily_unavailable"}',
    fires: '0+1x60',
    quiet: ['0+0x30 9+0x29'],
    unrelated: 'toolplane_broker_token_requests_total{outcome="invalid_grant"}',
  },
  ToolplaneTokensNotRevoked: {
    series: 'toolplane_broker_accounts{state="unrevoked"}',
    fires: '0+0x40 1+0x19',
    quiet: ['0+0x30 1 1 0+0x27'],
    unrelated: 'toolplane_broker_accounts{state="linked"}',
  },
  ToolplaneWebhookBehind: {
    series: 'toolplane_webhook_lag_seconds{webhook="siem",topic="decisions"}',
    fires: '0+0x45 60+60x14',
    quiet: ['2+0x60', '0+0x30 60+60x7 0+0x21'],
  },
  ToolplaneWebhookMissedEvents: {
    series: 'toolplane_webhook_missed_total{webhook="siem",topic="decisions"}',
    fires: '0+0x50 1+0x9',
    quiet: ['4+0x60'],
  },
  ToolplaneTokensRefused: {
    series: 'toolplane_gateway_unauthorized_total{gateway="edge"}',
    fires: '0+120x60',
    quiet: ['0+30x60', '0+0x30 900+0x29'],
  },
  ToolplaneDecisionsDropped: {
    series: 'toolplane_bridge_log_dropped_total{}',
    fires: '0+0x50 1+0x9',
    quiet: ['4+0x30 0+0x29'],
  },
}

function promtoolTests(alert) {
  const { series, fires, quiet, unrelated } = cases[alert]
  const firing = `ALERTS{alertname="${alert}",alertstate="firing"}`
  const expecting = (expr, exp_samples, series, values) => ({
    interval: '1m',
    input_series: [{ series, values }],
    promql_expr_test: [{ expr, eval_time: '60m', exp_samples }],
  })
  const never = (series, values) => expecting(`count_over_time(${firing}[61m])`, [], series, values)
  return [
    expecting(`count(${firing})`, [{ labels: '{}', value: 1 }], series, fires),
    ...quiet.map((values) => never(series, values)),
    ...(unrelated ? [never(unrelated, fires)] : []),
  ]
}

test.each(rules.map(({ alert }) => alert))('%s fires on its fault, and not otherwise', async (alert) => {
  const file = join(await temporaryDirectory(), 'tests.yaml')
  writeFileSync(file, JSON.stringify({ rule_files: [rulesFile], tests: promtoolTests(alert) }))
  const { stdout } = await promisify(execFile)(await findProgram(promtoolProgram), ['test', 'rules', file])
  expect(stdout).toContain('SUCCESS')
})
