import { existsSync, mkdirSync, readFileSync, renameSync, watch, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { startChild } from '@toolplane/dev-env/child'
import { until } from './until.ts'

/** A proxy that reads a copy of its agent's file, so that it can be made to miss or refuse what the agent writes. */
export async function startProxy(agentDir: string, program: string, { log, onOffer }) {
  const source = join(agentDir, 'config.json')
  const dir = `${agentDir}-copy`
  const copy = join(dir, 'config.json')
  let mode: 'load' | 'miss' | 'refuse' = 'load'

  function pass() {
    if (mode === 'miss') return
    const text = mode === 'load' ? readFileSync(source, 'utf8') : '{'
    onOffer(text)
    writeFileSync(`${copy}.new`, text)
    renameSync(`${copy}.new`, copy)
  }

  await until(() => !existsSync(source) && 'the agent has written no config')
  mkdirSync(dir)
  const watcher = watch(agentDir, (_, name) => name === 'config.json' && pass())
  pass()
  const launch = () => startChild(process.execPath, [program, copy], { stopSignal: 'SIGKILL', onLine: log })
  let child = launch()
  return {
    /** What it missed or refused stays so, until the agent writes again. */
    set(next: typeof mode) {
      mode = next
    },
    crash: () => child.stop(),
    start() {
      pass()
      child = launch()
    },
    stop() {
      watcher.close()
      return child.stop()
    },
  }
}
