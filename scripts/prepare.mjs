// npm runs this before it packs the project or installs it from a path or git URL, and after installing its dependencies.
import { rm } from 'node:fs/promises'
import { join, sep } from 'node:path'

const root = join(import.meta.dirname, '..')
const { npm_command: command, npm_config_global: global, INIT_CWD: typedIn } = process.env

const onlyDependencies =
  ['install', 'ci'].includes(command) && global !== 'true' && (typedIn + sep).startsWith(root + sep)

if (!onlyDependencies) {
  // A build keeps the chunks of earlier ones for a while, and a package must not.
  await rm(join(root, 'dist'), { recursive: true, force: true })
  await import('./build.mjs')
}
