import addCompletion from '@bomb.sh/tab/commander'
import { Command } from 'commander'
import { version } from '../package.json'
import { add } from './commands/add.ts'
import { addAgent } from './commands/add-agent.ts'
import { apply } from './commands/apply.ts'
import { block } from './commands/block.ts'
import { call } from './commands/call.ts'
import { connectClient } from './commands/connect.ts'
import { decisions } from './commands/decisions.ts'
import { deleteObjects } from './commands/delete.ts'
import { dev } from './commands/dev.ts'
import { discover } from './commands/discover.ts'
import { doctor } from './commands/doctor.ts'
import { explain } from './commands/explain.ts'
import { exportState } from './commands/export.ts'
import { get } from './commands/get.ts'
import { grant } from './commands/grant.ts'
import { history } from './commands/history.ts'
import { importManifests } from './commands/import.ts'
import { link, unlink } from './commands/link.ts'
import { login, logout } from './commands/login.ts'
import { makeSecrets } from './commands/make-secrets.ts'
import { migrate } from './commands/migrate.ts'
import { offboard } from './commands/offboard.ts'
import { plan } from './commands/plan.ts'
import { report } from './commands/report.ts'
import { request } from './commands/request.ts'
import { approve, cancel, deny, requests } from './commands/requests.ts'
import { revoke } from './commands/revoke.ts'
import { rollback } from './commands/rollback.ts'
import { serve } from './commands/serve.ts'
import { tools } from './commands/tools.ts'
import { unblock } from './commands/unblock.ts'
import { undo } from './commands/undo.ts'
import { unused } from './commands/unused.ts'
import { whatCan } from './commands/what-can.ts'
import { whoCan } from './commands/who-can.ts'
import { wrap } from './commands/wrap.ts'
import { exitCodes } from './failure.ts'
import { examples, helpSection } from './terminal/help.ts'

const commandGroups = {
  'Run it:': [dev, serve, wrap, migrate, makeSecrets, doctor],
  'Sign in:': [login, logout],
  'Manifests:': [apply, plan, get, exportState, undo, rollback, deleteObjects],
  'Shortcuts that write manifests:': [add, addAgent, grant, revoke, block, unblock, offboard],
  'Ask for access:': [request, requests, approve, deny, cancel],
  'Who could do what, and why:': [history, explain, whoCan, whatCan, report],
  'The decision log:': [decisions, unused],
  'Use a route:': [connectClient, link, unlink, tools, call],
  'Move in from another gateway:': [importManifests, discover],
}

const variables = [
  ['TOOLPLANE_API', 'the URL of the API; default: that of the running dev'],
  ['TOOLPLANE_TOKEN', 'a token for the API, in place of login; never sent to a gateway'],
  ['TOOLPLANE_TOKEN_FILE', "a file that holds that token, such as a pod's projected one"],
  ['TOOLPLANE_API_AUDIENCE', 'the audience that a GitHub Actions job asks for; default: toolplane-api'],
  ['TOOLPLANE_GATEWAY_TOKEN', 'a token for the gateway, for tools and call'],
]

export function createProgram(): Command {
  const program = new Command('toolplane')
    .description('Decide which people and AI agents may call which MCP tools.')
    .version(version)
  for (const [heading, commands] of Object.entries(commandGroups)) {
    program.commandsGroup(heading)
    for (const register of commands) register(program)
  }
  program.commandsGroup('Other:').helpCommand(true)
  addCompletion(program, { completionCommandName: 'completion' })
  program.commands
    .find((command) => command.name() === 'completion')
    ?.description('print a script that completes commands in a shell')
    .addHelpText('after', examples('completion bash > ~/.local/share/bash-completion/completions/toolplane'))
  const codes = Object.values(exitCodes).map(({ code, meaning }) => [String(code), meaning])
  return program
    .addHelpText('after', helpSection('Environment', variables))
    .addHelpText('after', helpSection('Exit codes', codes))
}
