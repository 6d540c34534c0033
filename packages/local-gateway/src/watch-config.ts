import { type FSWatcher, watch } from 'node:fs'
import { dirname, resolve } from 'node:path'
import { type Logger, startWorker } from '@toolplane/service-kit'
import { type LoadedConfig, loadConfig } from './load-config.ts'

export interface WatchedConfig {
  current: LoadedConfig
  /** False while the file on disk is one that was refused. */
  synchronized: boolean
  stop(): Promise<void>
}

const listenersOf = ({ file }: LoadedConfig): string =>
  [file.config.statsAddr, ...file.binds.map(({ port }) => port)].join()

/** A file that cannot be loaded fails the start. Later, it leaves the last good one serving. */
export async function watchConfig(configFile: string, log: Logger): Promise<WatchedConfig> {
  const watchers = new Map<string, FSWatcher>()
  const files = () => [configFile, ...watched.current.jwksFiles].map((file) => resolve(file))

  // Files are replaced by rename, which only a watch on their directory survives.
  function watchDirectories(): void {
    for (const directory of files().map((file) => dirname(file))) {
      if (watchers.has(directory)) continue
      const watcher = watch(
        directory,
        (_, name) => files().includes(resolve(directory, name ?? '')) && reloader.wake(),
      )
      watchers.set(
        directory,
        watcher.on('error', (err) => log.warn({ err }, `cannot watch ${directory}`)),
      )
    }
  }

  const watched: WatchedConfig = {
    current: await loadConfig(configFile),
    synchronized: true,
    async stop() {
      await reloader.stop()
      for (const watcher of watchers.values()) watcher.close()
    },
  }
  watchDirectories()

  // Its first pass covers a write between the first load and the watch.
  const reloader = startWorker({ task: 'reload the config', log, everyMs: 3_600_000 }, async () => {
    try {
      const next = await loadConfig(configFile)
      if (listenersOf(next) !== listenersOf(watched.current))
        throw new Error('a change of port needs a restart')
      watched.current = next
      watched.synchronized = true
      watchDirectories()
    } catch (err) {
      watched.synchronized = false
      log.error({ err }, 'refused the config; the last good one still serves')
    }
  })
  return watched
}
