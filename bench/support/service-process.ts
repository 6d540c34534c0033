import { readFile } from 'node:fs/promises'
import { join } from 'node:path'
import { answersOk, startChild, untilAnswering } from '@toolplane/dev-env/child'
import { freePort, loopback, loopbackUrl } from '@toolplane/dev-env/ports'

export const command = join(import.meta.dirname, '../dist/toolplane.js')

/** In megabytes. Linux only. */
export async function residentMemory(pid: number): Promise<number> {
  return Number(/VmRSS:\s*(\d+)/.exec(await readFile(`/proc/${pid}/status`, 'utf8'))?.[1]) / 1024
}

/** `toolplane serve NAME`, from the built command. With BENCH_PROFILE set to a directory, it leaves a CPU profile there. */
export async function startService(name: string, environment: Record<string, string | undefined>) {
  const port = await freePort()
  const profile = process.env.BENCH_PROFILE
  const flags = profile
    ? ['--cpu-prof', `--cpu-prof-dir=${profile}`, `--cpu-prof-name=${name}-${port}.cpuprofile`]
    : []
  const child = startChild(process.execPath, [...flags, command, 'serve', name], {
    env: { LOG_LEVEL: 'warn', ...environment, TOOLPLANE_MONITORING_ADDRESS: `${loopback}:${port}` },
    onLine: (line) => line.startsWith('{"level"') && console.error(line.slice(0, 500)),
  })
  await untilAnswering(name, child, () => answersOk(`${loopbackUrl(port)}/healthz`))
  return {
    ...child,
    ready: () => untilAnswering(name, child, () => answersOk(`${loopbackUrl(port)}/readyz`), 600_000),
    /** The sum of the series that start with this text. */
    async metric(prefix: string): Promise<number> {
      const lines = (await (await fetch(`${loopbackUrl(port)}/metrics`)).text()).split('\n')
      return lines.reduce(
        (sum, line) => sum + (line.startsWith(prefix) ? Number(line.split(' ').at(-1)) : 0),
        0,
      )
    },
  }
}

export type ServiceProcess = Awaited<ReturnType<typeof startService>>
