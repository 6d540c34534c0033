import { warn } from '../terminal/output.ts'

// A shell that waits collects every child that it inherits. A signal interrupts its wait, so it waits again.
const init = `trap 'signalled=1; kill -s TERM $! 2>/dev/null' TERM INT HUP
"$@" &
while signalled=; wait $!; code=$?; [ "$signalled" ]; do :; done
exit $code`

type Execve = (file: string, args: string[], env: NodeJS.ProcessEnv) => never

/** A container's first process inherits all orphans, and Node never collects those. So a shell takes its place. */
export function handOverToInit(): void {
  if (process.pid !== 1) return
  const { execve } = process as { execve?: Execve }
  const again = [process.execPath, ...process.execArgv, ...process.argv.slice(1)]
  execve?.('/bin/sh', ['sh', '-c', init, 'sh', ...again], process.env)
  warn('warning: ended processes will pile up as zombies; use Node 22.15 or later, or an init such as tini')
}
