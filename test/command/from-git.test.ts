import { execFile } from 'node:child_process'
import { readFileSync } from 'node:fs'
import { mkdir, symlink, writeFile } from 'node:fs/promises'
import { delimiter, join } from 'node:path'
import { promisify } from 'node:util'
import { findProgram } from '@toolplane/dev-env/install/find-program'
import { actionlintProgram } from '@toolplane/dev-env/programs/actionlint'
import { serveHttp } from '@toolplane/dev-env/serve-http'
import { range } from 'es-toolkit'
import { afterAll, beforeAll, describe, expect, test } from 'vitest'
import { parse, stringify } from 'yaml'
import { addCatalogued, refusal } from '../requests/support.ts'
import { builtCommand } from '../support/command.ts'
import { eventually } from '../support/eventually.ts'
import { startIssuer } from '../support/issuer.ts'
import { grant, manifest, route, team } from '../support/manifests.ts'
import { repositoryRoot, runCommand } from '../support/run-command.ts'
import { startStack } from '../support/stack.ts'
import { storeUnchecked } from '../support/store-unchecked.ts'
import { temporaryDirectory } from '../support/temporary-directory.ts'
import { startUpstream } from '../support/upstream.ts'

const workflowFile = join(repositoryRoot, 'examples/github-workflow.yml')
const workflow = parse(readFileSync(workflowFile, 'utf8'))
const guide = readFileSync(join(repositoryRoot, 'docs/git.md'), 'utf8')
const [values, roles, bootstrap] = [...guide.matchAll(/```(?:yaml|sh)\n(.*?)```/gs)].map(([, text]) => text)

let stack
let github
let upstream
beforeAll(async () => {
  github = await startIssuer()
  const issuers = parse(values).api.issuers.map((one) => ({ ...one, issuer: github.url }))
  stack = await startStack({ environment: { TOOLPLANE_API_ISSUERS: JSON.stringify(issuers) } })
  upstream = stack.keep(await startUpstream())
})
afterAll(() => Promise.all([stack?.stop(), github?.stop()]))

const asAdmin = () => ({ TOOLPLANE_API: stack.endpoints.api, TOOLPLANE_TOKEN: stack.endpoints.token })
const role = (key, name, subject) =>
  manifest(key.includes('/') ? 'RoleGrant' : 'ClusterRoleGrant', key, { role: name, subjects: [subject] })
const dryRun = { dryRun: true }

describe('the workflow', () => {
  test('passes actionlint', { timeout: 300_000 }, async () => {
    const { stdout } = await promisify(execFile)(await findProgram(actionlintProgram), [workflowFile])
    expect(stdout).toBe('')
    expect(Object.keys(workflow.on)).toEqual(['pull_request', 'push'])
  })

  test('takes an empty repository to a plan that cannot write, and an apply', {
    timeout: 300_000,
  }, async () => {
    const [cwd, temp] = [await temporaryDirectory(), await temporaryDirectory()]
    for (const folder of [join(cwd, 'access'), join(temp, 'bin'), join(temp, 'package')]) await mkdir(folder)
    await symlink(builtCommand, join(temp, 'package/command.js'))
    const packed = { name: 'toolplane', version: '1.0.0', bin: { toolplane: 'command.js' } }
    await writeFile(join(temp, 'package/package.json'), JSON.stringify(packed))
    // It stands in for GitHub, and prints the comment.
    await writeFile(
      join(temp, 'bin/gh'),
      '#!/bin/sh\n[ "$1 $2 $3 $4" = "pr comment 7 --body-file" ] && cat "$5"',
      { mode: 0o755 },
    )
    const runner = stack.keep(
      await serveHttp(async ({ url, headers }, response) => {
        const claims = {
          sub: headers.authorization.replace('Bearer ', 'repo:acme/access:'),
          aud: new URL(url, 'http://runner').searchParams.get('audience'),
          preferred_username: undefined,
          repository: 'acme/access',
          repository_owner_id: '4711',
          run_id: '1',
          job_workflow_ref: 'acme/access/.github/workflows/toolplane.yml@refs/heads/main',
        }
        response.end(JSON.stringify({ value: await github.token('job', { api: true, claims }) }))
      }),
    )
    const machine = {
      PATH: [join(temp, 'bin'), process.env.PATH].join(delimiter),
      HOME: temp,
      RUNNER_TEMP: temp,
      GITHUB_STEP_SUMMARY: join(temp, 'summary.md'),
      npm_config_prefix: temp,
      npm_config_offline: 'true',
    }
    const shell = async (script, env = {}) =>
      (
        await promisify(execFile)('bash', ['-eo', 'pipefail', '-c', script], {
          cwd,
          env: { ...machine, ...env },
        })
      ).stdout
    const expressions = {
      'vars.TOOLPLANE_API': stack.endpoints.api,
      'vars.TOOLPLANE_PACKAGE': join(temp, 'package'),
      'github.repository': 'acme/access',
      'github.token': 'unused',
      'github.event.pull_request.number': 7,
    }
    /** Runs a job's commands with the token of an event, and gives what the last one printed. */
    async function runJob(
      name,
      event,
      steps = workflow.jobs[name].steps.filter((step) => step.name !== 'Install'),
    ) {
      expect(workflow.jobs[name].permissions['id-token']).toBe('write')
      let printed
      for (const { run, env } of steps.filter((step) => step.run)) {
        expect(run).not.toContain('${{')
        const given = JSON.stringify({ ...workflow.env, ...env }).replace(
          /\$\{\{ (.*?) }}/g,
          (_, key) => expressions[key],
        )
        const token = { ACTIONS_ID_TOKEN_REQUEST_URL: runner.url, ACTIONS_ID_TOKEN_REQUEST_TOKEN: event }
        printed = await shell(run, { ...JSON.parse(given), ...token })
      }
      return printed
    }
    const [pullRequest, merge] = ['pull_request', 'ref:refs/heads/main']
    const [install] = workflow.jobs.plan.steps
    expect(workflow.jobs.apply.steps[0]).toEqual(install)
    await runJob('plan', pullRequest, [install])

    await writeFile(join(cwd, 'access/roles.yaml'), roles)
    await shell(bootstrap, asAdmin())
    const readers = (subjects) => grant('team-a/readers', 'docs', subjects, { tools: ['get_doc'] })
    await writeFile(
      join(cwd, 'access/docs.yaml'),
      stringify([route('team-a/docs', upstream.url), readers(['user:bob'])]),
    )
    await shell(
      'git init -q && git add . && git -c user.name=test -c user.email=test@example.com commit -qm docs',
    )

    expect(await runJob('plan', pullRequest)).toMatch(
      /^## .*2 to create\n\n### Gains\n\n- ` user:bob on team-a\/docs: get_doc `\n/,
    )
    await expect(runJob('apply', pullRequest)).rejects.toMatchObject({ code: 3 })
    await expect(stack.get('ToolRoute', 'team-a/docs')).rejects.toMatchObject(refusal(404))
    await runJob('apply', merge)
    expect((await (await stack.mcp('team-a/docs', 'bob')).callTool({ name: 'get_doc' })).isError).toBeFalsy()
    expect((await stack.client.history({ namespace: 'team-a', name: 'readers' })).items).toMatchObject([
      {
        actor: `service_account@github:repo:acme/access:${merge}`,
        reason: `Commit ${(await shell('git rev-parse HEAD')).trim()}`,
      },
    ])

    await writeFile(
      join(cwd, 'access/docs.yaml'),
      stringify([route('team-a/docs', upstream.url), readers(['user:amy'])]),
    )
    const routine = await runJob('plan', pullRequest)
    expect(routine).toContain('### Loses')
    expect(routine).not.toContain('Undoes')

    await shell('git checkout -q .')
    await stack.apply(role('carol', 'editor', 'user:carol'))
    const { revision } = await (await stack.clientAs('carol')).apply(readers(['user:dan']), {
      reason: 'Incident',
    })
    expect(await runJob('plan', pullRequest)).toMatch(
      new RegExp(
        `### Undoes changes of\n\n- \` revision ${revision} by user:carol at \\S+ \\("Incident"\\): ToolGrant team-a/readers \`\n\n`,
      ),
    )
    await writeFile(join(cwd, 'access/docs.yaml'), 'kind: [')
    await expect(runJob('plan', pullRequest)).rejects.toThrow('access/docs.yaml:1')
  })
})

describe("a viewer's plan", () => {
  let viewer
  beforeAll(async () => {
    await addCatalogued(stack, 'v/docs', upstream.url)
    await stack.apply(
      team('viewers', ['user:viewer']),
      role('v/viewer', 'viewer', 'team:viewers'),
      role('v/editor', 'editor', 'user:editor'),
      role('auditor', 'viewer', 'user:auditor'),
      team('shown', ['user:sue']),
      team('closed', ['user:hush']),
      grant('v/shown', 'docs', ['team:shown'], { tools: ['get_doc'] }),
      manifest('AgentGrant', 'bot', { agent: 'bot', subjects: ['user:sue'] }),
      route('hush/docs', upstream.url),
      manifest('RoutePolicy', 'hush/docs', { forwardHeaders: ['x-taken'] }),
    )
    viewer = await stack.clientAs('viewer')
  })

  test('shows what an editor would be shown, and stores nothing', async () => {
    const wider = grant('v/shown', 'docs', ['team:shown'], { tools: ['get_doc', 'list_docs'] })
    const plan = await viewer.apply(wider, dryRun)
    expect(plan.access.gained).toEqual([{ subject: 'user:sue', route: 'v/docs', tool: 'list_docs' }])
    expect(plan).toEqual({
      ...(await (await stack.clientAs('editor')).apply(wider, dryRun)),
      revision: plan.revision,
    })
    for (const options of [{}, { dryRun: false }, { prune: ['v'] }])
      await expect(viewer.apply(wider, options)).rejects.toMatchObject(refusal(403))
    expect((await stack.get('ToolGrant', 'v/shown')).spec.tools).toEqual(['get_doc'])
  })

  test('is refused wherever they may not read', async () => {
    const own = grant('v/new', 'docs', ['user:a'])
    for (const [manifests, options] of [
      [grant('hush/new', 'docs', ['user:a'])],
      [team('closed', [])],
      [manifest('GatewayPolicy', 'v/own')],
      [manifest('RoutePolicy', 'v/docs', { serverId: 'hush.docs' })],
      [manifest('ToolRoute', 'v/other', { upstream: { toolServerRef: { namespace: 'hush', name: 'db' } } })],
      [route('v/docs', upstream.url, { toolGatewayRef: { namespace: 'hush', name: 'other' } })],
      [own, { prune: ['hush'] }],
      [own, { pruneCluster: true }],
      [own, { takeOver: true }],
    ])
      await expect(viewer.apply(manifests, { ...dryRun, ...options })).rejects.toMatchObject(
        refusal(403, /viewer role/),
      )
    const auditor = await stack.clientAs('auditor')
    expect(
      (await auditor.apply(team('closed', []), { ...dryRun, pruneCluster: true })).changes,
    ).toContainEqual(expect.objectContaining({ kind: 'Team', name: 'closed', action: 'update' }))
  })

  test("tells nothing of teams, agents' users or headers that they may not read", async () => {
    const probing = (name, header) => [
      grant('v/probe', 'docs', [`team:${name}`, 'agent:bot', 'user:*']),
      role('v/probe', 'admin', `team:${name}`),
      route('v/keyless', upstream.url),
      manifest('RoutePolicy', 'v/keyless', { forwardHeaders: [header] }),
    ]
    const told = async (client, ...probe) =>
      JSON.stringify({ ...(await client.apply(probing(...probe), dryRun)), revision: 0 })
    await expect(told(await stack.clientAs('editor'), 'closed', 'x-taken')).rejects.toThrow(
      'names the header',
    )
    const real = await told(viewer, 'closed', 'x-taken')
    expect(real).not.toMatch(/hush|"agent":/)
    expect(real).toContain('{"subject":"team:closed","route":"v/docs","tool":"get_doc"}')
    expect(real.replaceAll('closed', 'absent').replaceAll('x-taken', 'x-free')).toBe(
      await told(viewer, 'absent', 'x-free'),
    )
    expect(await told(await stack.clientAs('auditor'), 'closed', 'x-free')).toMatch(
      /user:hush".*"agent":"bot"/,
    )
  })

  test('does not confirm a guess at a key', async () => {
    const keyed = (key) => route('v/keyed', `${upstream.url}?api_key=${key}`)
    const noted = (key) => ({
      ...manifest('RoutePolicy', 'v/keyed'),
      metadata: {
        namespace: 'v',
        name: 'keyed',
        annotations: { see: `https://example.com/?api_key=${key}` },
      },
    })
    await storeUnchecked(stack, [keyed('the-right-key')])
    await stack.client.apply(noted('the-right-key'))
    const answer = (guess) =>
      viewer.apply(guess, dryRun).then(
        ({ changes }) => changes,
        ({ problem }) => problem,
      )
    for (const make of [keyed, noted])
      expect(await answer(make('the-right-key'))).toEqual(await answer(make('some-wrong-key')))
    expect(await answer(keyed('REDACTED'))).toEqual([])
  })

  test.for(['editor', 'viewer'])('warns the %s of what takes an admin', async (who) => {
    const { warnings } = await (await stack.clientAs(who)).apply(role('v/new', 'admin', 'user:a'), dryRun)
    expect(warnings).toContainEqual({
      code: 'needs-role',
      message: expect.stringContaining('the admin role in namespace v'),
    })
  })
})

test('a plan names who made each change that it undoes, and no one whose change it keeps', async () => {
  const readers = (subjects, tools = ['get_*']) => grant('u/readers', 'docs', subjects, { tools })
  const others = grant('u/others', 'docs', ['user:z'])
  await stack.apply(
    readers(['user:a', 'user:b']),
    others,
    ...['ann', 'ben', 'cat'].map((name) => role(`u/${name}`, 'editor', `user:${name}`)),
  )
  const [ann, ben, cat] = await Promise.all(['ann', 'ben', 'cat'].map((name) => stack.clientAs(name)))
  await ann.apply(readers(['user:a']), { reason: 'Left the team' })
  await ben.apply(readers(['user:a'], ['get_*', 'list_*']))
  await ben.delete('ToolGrant', 'others', { namespace: 'u' })
  await cat.apply(grant('u/extra', 'docs', ['user:y']))
  await stack.client.apply([grant('u/mixed', 'docs', ['user:y']), team('elsewhere', [])], { reason: 'hush' })

  const files = [
    readers(['user:a', 'user:b', 'user:new'], ['get_*', 'list_*']),
    others,
    grant('u/new', 'docs', ['user:x']),
  ]
  const { changes } = await cat.apply(files, { ...dryRun, prune: ['u'] })
  const blamed = changes.map(({ name, undoes = [] }) => [
    name,
    undoes.map(({ actor, reason }) => reason ?? actor),
  ])
  expect(Object.fromEntries(blamed)).toMatchObject({
    readers: ['Left the team'],
    others: ['user:ben'],
    extra: ['user:cat'],
    mixed: ['user:admin'],
    new: [],
  })
})

describe('a plan names the revocations that it reverses', () => {
  let count = 0
  /** Stores each state of a namespace's grants under its reason, and gives the reasons that the last would undo. */
  async function undone(states, planned, besides = []) {
    const namespace = `undo${++count}`
    const files = (grants, more = []) => [
      route(`${namespace}/docs`, upstream.url),
      ...Object.entries(grants).map(([name, { kind = 'ToolGrant', ...spec }]) =>
        manifest(kind, `${namespace}/${name}`, kind === 'ToolGrant' ? { route: 'docs', ...spec } : spec),
      ),
      ...more,
    ]
    const prune = [namespace]
    for (const [reason, grants] of Object.entries(states))
      await stack.client.apply(files(grants), { prune, reason })
    const { changes } = await stack.client.apply(files(planned, besides), { prune, dryRun: true })
    return changes.flatMap(({ action, undoes = [] }) =>
      action === 'delete' ? [] : undoes.map(({ reason }) => reason),
    )
  }
  const of = (...names) => ({
    subjects: names.map((name) => `user:${name}`),
    tools: ['get_doc', 'list_docs'],
  })
  const [both, bob, eve] = [of('bob', 'eve'), of('bob'), of('eve')]
  const crew = { ...both, subjects: ['team:crew'] }
  const lister = { ...eve, tools: ['list_docs'] }
  const brief = { ...eve, expiresAt: new Date(Date.now() + 86_400_000).toISOString() }
  const viewers = ({ subjects }) => ({ kind: 'RoleGrant', role: 'viewer', subjects })
  beforeAll(() => stack.apply(team('crew', ['user:eve'])))

  test.for([
    ['under a new name', { git: { a: both }, out: { a: bob } }, { b: both }, ['out']],
    [
      'once the grant is deleted',
      { git: { a: both }, eve: { a: bob }, bob: {} },
      { a: both },
      ['bob', 'eve'],
    ],
    ['deleted and renamed', { git: { a: both }, eve: { a: bob }, bob: {} }, { b: both }, ['bob', 'eve']],
    ['of one tool', { git: { a: eve }, cut: { a: { ...eve, tools: ['list_*'] } } }, { b: eve }, ['cut']],
    ['by a rule', { git: { a: eve }, cut: { a: { ...eve, readOnly: true } } }, { b: eve }, ['cut']],
    ['of a team', { git: { a: crew }, out: {} }, { b: crew }, ['out']],
    ['by way of a team', { git: { a: eve }, out: {} }, { b: crew }, ['out']],
    ['by way of user:*', { git: { a: eve }, out: {} }, { b: of('*') }, ['out']],
    [
      'by way of user:*, though another has it back',
      { git: { a: both }, eve: { a: bob }, bob: {}, back: { b: bob } },
      { b: bob, c: of('*') },
      ['eve'],
    ],
    ['of a role, by way of user:*', { git: { a: viewers(eve) }, out: {} }, { b: viewers(of('*')) }, ['out']],
    ['of a role', { git: { a: viewers(both) }, out: { a: viewers(bob) } }, { b: viewers(both) }, ['out']],
    ['but none that it keeps', { git: { a: both }, out: { a: bob } }, { b: of('bob', 'new') }, []],
    ['nor of other tools', { git: { a: eve }, out: {} }, { b: { ...eve, tools: ['get_secret'] } }, []],
    ['nor one reversed before', { git: { a: eve }, old: {}, back: { b: eve }, out: {} }, { c: eve }, ['out']],
    [
      "nor of a further issuer's person, whom user:* leaves out",
      { git: { a: { ...eve, subjects: ['user@partner:eve'] } }, out: {} },
      { b: of('*') },
      [],
    ],
    [
      'nor of what a team still gives',
      { git: { a: eve, b: crew }, out: { b: crew } },
      { b: crew, c: of('*') },
      [],
    ],
    [
      'nor of a role that another grant still gives',
      { git: { a: viewers(eve), b: viewers(both) }, out: { b: viewers(both) } },
      { b: viewers(both), c: viewers(eve) },
      [],
    ],
    [
      'though another grant gives a part',
      { git: { a: eve, b: lister }, out: { b: lister } },
      { b: lister, c: of('*') },
      ['out'],
    ],
    [
      'though another grant gives it for a while',
      { git: { a: eve, b: brief }, out: { b: brief } },
      { b: brief, c: of('*') },
      ['out'],
    ],
  ])('%s', async ([, states, planned, reasons]) => {
    expect(await undone(states, planned)).toEqual(reasons)
  })

  test('but none of someone who would be blocked', async () => {
    const block = manifest('Block', 'leaver', { subjects: ['user:leaver'] })
    const withEveryone = (besides) => undone({ git: { a: of('leaver') }, out: {} }, { b: of('*') }, besides)
    expect(await withEveryone([block])).toEqual([])
    await stack.apply(block)
    expect(await withEveryone([])).toEqual([])
    expect(await withEveryone([{ delete: { kind: 'Block', name: 'leaver' } }])).toEqual(['out'])
  })
})

test('a first plan says each thing once, and warns only of what needs a look', async () => {
  const files = range(10).flatMap((number) => [
    route(`first/r${number}`, upstream.url),
    grant(`first/g${number}`, `r${number}`, [`user:u${number}`, 'group:ops', 'team:missing'], {
      tools: ['get_doc'],
    }),
  ])
  const { stderr } = await runCommand(['plan', '-f', '-'], { env: asAdmin(), input: JSON.stringify(files) })
  expect(stderr.trim().split('\n')).toEqual([
    expect.stringMatching(/^warning: ToolGrant first\/g0, .*g9 name team:missing, which does not exist$/),
    expect.stringMatching(/^warning: no decision in the log names user:u0, .*user:u9; check their spelling$/),
    expect.stringMatching(/^note: the tools of first\/r0, .*r9 are not known/),
    expect.stringMatching(/^note: only the identity provider knows/),
  ])
})

test('only a glob is said to cover tools that are yet to come', async () => {
  const told = async (tools) =>
    JSON.stringify(
      await stack.client.apply(grant('v/terms', 'docs', ['user:a'], { tools, readOnly: true }), dryRun),
    )
  expect(await told(['get_*'])).toContain('whichever the server comes to offer')
  expect(await told(['get_doc'])).not.toContain('whichever')
})

test('tools approve --dry-run shows who would gain, and approves nothing', async () => {
  const pins = { ...manifest('RoutePolicy', 'p/docs', { pinTools: true }), status: { approved: [] } }
  await stack.apply(route('p/docs', upstream.url), pins, grant('p/all', 'docs', ['user:pat']))
  const waiting = async () =>
    (await stack.client.tools('docs', { namespace: 'p' })).items.find(({ name }) => name === 'get_doc')
  const tool = await eventually(async () => (await waiting()) ?? false)
  const { code, stdout } = await runCommand(['tools', 'approve', 'p/docs', tool.digest, '--dry-run'], {
    env: asAdmin(),
  })
  expect([code, stdout]).toEqual([2, 'approve get_doc\n\nGains:\n  user:pat on p/docs: get_doc\n'])
  expect(await waiting()).toEqual(tool)
})
