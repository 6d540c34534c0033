import { execFile } from 'node:child_process'
import { writeFile } from 'node:fs/promises'
import { join } from 'node:path'
import { promisify } from 'node:util'
import type { Section } from './section.ts'
import { command } from './support/service-process.ts'
import { median, sampleBriefly, timed } from './support/timing.ts'

/** Each client command, from the start of its process to the end. */
export const commands: Section = {
  name: 'commands',
  async run({ installation, workload, report }) {
    const { apiUrl, adminToken, dir } = await installation()
    const route = workload.keyOf(0)
    const [namespace = '', name = ''] = route.split('/')
    const options = {
      cwd: dir,
      env: { TOOLPLANE_API: apiUrl, TOOLPLANE_TOKEN: adminToken },
      maxBuffer: Infinity,
    }
    const node = (...args: string[]) => promisify(execFile)(process.execPath, args, options)
    const toolplane = (line: string) => node(command, ...line.split(' '))
    const against = {
      name: 'Node doing nothing',
      value: median(await sampleBriefly(11, () => node('-e', ''))),
    }
    const show = (line: string, times: number[]) =>
      report({ work: `\`toolplane ${line}\``, unit: 'ms', value: median(times), against })

    await writeFile(join(dir, 'namespace.yaml'), (await toolplane(`export -n ${namespace}`)).stdout)
    await writeFile(join(dir, 'everything.yaml'), (await toolplane('export')).stdout)
    for (const line of [
      '--version',
      `get route ${name} -n ${namespace}`,
      'get routes -A',
      'history',
      `explain user:user-0 ${route} get_0`,
      `who-can ${route}`,
      'what-can user:user-0',
      `report -n ${namespace}`,
      'decisions',
      `tools ${route} --catalog`,
      `connect ${route}`,
      `export -n ${namespace}`,
      'export',
      'plan -f namespace.yaml',
      'plan -f everything.yaml',
      'apply -f namespace.yaml',
    ])
      show(line, await sampleBriefly(11, () => toolplane(line)))

    for (const [make, undo] of [
      [`grant user:visitor ${route}`, `revoke user:visitor ${route}`],
      ['block user:user-0', 'unblock user:user-0'],
    ] as const) {
      const [made, undone]: [number[], number[]] = [[], []]
      await sampleBriefly(11, async () => {
        made.push(await timed(() => toolplane(make)))
        undone.push(await timed(() => toolplane(undo)))
      })
      show(make, made)
      show(undo, undone)
    }
  },
}
