import { mkdir, readdir, rename, rm } from 'node:fs/promises'
import { join } from 'node:path'
import which from 'which'
import { runToEnd } from '../child.ts'
import { printedBy } from '../install/describe.ts'
import type { Program, Source } from '../install/program.ts'
import { goPlatform, releaseArchive } from '../install/release-archive.ts'

/** Unpacks one command from whichever of these packages the system has. It takes no root, and starts no service. */
const debianPackage = (command: string, packages: string[]): Source => ({
  description: "from the system's apt archive",
  lacks: async ({ environment }) =>
    (await which('apt-get', { path: environment.PATH, nothrow: true })) ? undefined : 'apt-get',
  async install(prefix, { environment: env }) {
    const cwd = join(prefix, 'apt')
    await mkdir(join(cwd, 'partial'), { recursive: true })
    await mkdir(join(prefix, 'bin'))
    const apt = ['-o', `Dir::State::Lists=${cwd}`, '-o', `Dir::Cache=${cwd}`]
    await runToEnd('apt-get', [...apt, 'update'], { env, cwd })
    await runToEnd('apt-get', [...apt, 'download', `?name("^(${packages.join('|')})$")`], { env, cwd })
    for (const file of await readdir(cwd))
      if (file.endsWith('.deb')) await runToEnd('dpkg-deb', ['--extract', file, '.'], { env, cwd })
    await rename(join(cwd, 'usr/bin', command), join(prefix, 'bin', command))
    await rm(cwd, { recursive: true })
  },
})

const version = '2.42.0'
const release = `https://github.com/prometheus/prometheus/releases/download/v${version}`

/** Only to test the alert rules. conda-forge's Prometheus comes without it. */
export const promtoolProgram: Program = {
  command: 'promtool',
  version,
  oldestVersion: '2.31.0',
  describe: printedBy(['--version']),
  sources: [
    debianPackage('promtool', ['promtool', 'prometheus']),
    releaseArchive({
      url: `${release}/prometheus-${version}.${goPlatform.os}-${goPlatform.arch}.tar.gz`,
      checksumsUrl: `${release}/sha256sums.txt`,
      strip: 1,
    }),
  ],
}
