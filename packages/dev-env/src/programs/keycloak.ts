import { cp, mkdir, readFile, realpath, writeFile } from 'node:fs/promises'
import { dirname, join } from 'node:path'
import { answersOk, type Child, startChild, untilAnswering } from '../child.ts'
import { printedBy } from '../install/describe.ts'
import { type FindOptions, findProgram } from '../install/find-program.ts'
import { condaForge, mavenArchive } from '../install/package-managers.ts'
import type { Program } from '../install/program.ts'
import { releaseArchive } from '../install/release-archive.ts'
import { freePort, loopback, loopbackUrl } from '../ports.ts'

const version = '26.7.3'
const archive = `https://github.com/keycloak/keycloak/releases/download/${version}/keycloak-${version}.tar.gz`

const homeOf = async (script: string) => dirname(dirname(await realpath(script)))

export const javaProgram: Program = {
  command: 'java',
  version: '21',
  oldestVersion: '17.0.0',
  describe: printedBy(['-version']),
  sources: [condaForge('openjdk=21')],
}

export const keycloakProgram: Program = {
  command: 'kc.sh',
  version,
  oldestVersion: '26.0.0',
  describe: async (path) => readFile(join(await homeOf(path), 'version.txt'), 'utf8'),
  sources: [
    mavenArchive(`org.keycloak:keycloak-quarkus-dist:${version}:tar.gz`),
    releaseArchive({ url: archive, checksumsUrl: `${archive}.sha1`, algorithm: 'sha1', strip: 1, into: '.' }),
  ],
}

export interface KeycloakOptions extends FindOptions {
  dir: string
  /** In Keycloak's export format. */
  realm: { realm: string }
  /** For user `admin` of realm `master`. */
  adminPassword: string
  /** The directory of one that has run and stopped. A copy of that need not build itself or its database, and keeps its admin. */
  copyOf?: string
}

export async function startKeycloak(options: KeycloakOptions): Promise<Child & { url: string }> {
  const { dir, realm, adminPassword } = options
  const java = await findProgram(javaProgram, options)
  // It rewrites its own files as it starts, so each server gets a copy.
  const home = options.copyOf ?? (await homeOf(await findProgram(keycloakProgram, options)))
  await cp(home, dir, { recursive: true })
  await mkdir(join(dir, 'data/import'), { recursive: true })
  await writeFile(join(dir, `data/import/${realm.realm}-realm.json`), JSON.stringify(realm))

  const port = await freePort()
  const child = startChild(
    join(dir, 'bin/kc.sh'),
    ['start-dev', `--http-host=${loopback}`, `--http-port=${port}`, '--import-realm'],
    {
      cwd: dir,
      env: {
        PATH: process.env.PATH,
        JAVA: java,
        // The quick compiler alone starts it much sooner.
        JAVA_OPTS_APPEND: '-XX:TieredStopAtLevel=1',
        KC_BOOTSTRAP_ADMIN_USERNAME: 'admin',
        KC_BOOTSTRAP_ADMIN_PASSWORD: adminPassword,
      },
    },
  )
  const url = loopbackUrl(port)
  await untilAnswering('Keycloak', child, () => answersOk(`${url}/realms/${realm.realm}`), 600_000)
  return { ...child, url }
}
