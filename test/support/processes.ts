import { execFileSync } from 'node:child_process'

function table() {
  const rows = execFileSync('ps', ['-A', '-o', 'pid=,ppid=,stat='], { encoding: 'utf8' }).trim().split('\n')
  return rows
    .map((row) => row.trim().split(/\s+/))
    .filter(([, , state]) => !state.startsWith('Z'))
    .map(([pid, parent]) => ({ pid: Number(pid), parent: Number(parent) }))
}

export const childrenOf = (root: number) => table().flatMap(({ pid, parent }) => (parent === root ? pid : []))

/** The ids of a process's children, their children, and so on. */
export function descendantsOf(root: number): number[] {
  const processes = table()
  const found = [root]
  for (const id of found) found.push(...processes.filter(({ parent }) => parent === id).map(({ pid }) => pid))
  return found.slice(1)
}

export const stillRunning = (ids: number[]) => table().flatMap(({ pid }) => (ids.includes(pid) ? pid : []))
