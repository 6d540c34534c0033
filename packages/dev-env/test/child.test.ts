import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { join } from 'node:path'
import { build } from 'esbuild'
import { expect, test } from 'vitest'
import { eventually } from '../../../test/support/eventually.ts'
import { descendantsOf, stillRunning } from '../../../test/support/processes.ts'
import { temporaryDirectory } from '../../../test/support/temporary-directory.ts'
import { runToEnd, startChild, untilAnswering } from '../src/child.ts'

const withGrandchild = ['-c', 'sleep 600 & echo started; wait']

test('a child and its own children end when the parent is killed', async () => {
  const outfile = join(await temporaryDirectory(), 'parent.mjs')
  const contents = `import { startChild } from '../src/child.ts'
    startChild('sh', ${JSON.stringify(withGrandchild)}, { onLine: console.log })`
  const stdin = { contents, resolveDir: import.meta.dirname }
  await build({ stdin, outfile, bundle: true, platform: 'node', format: 'esm' })
  const parent = spawn(process.execPath, [outfile])
  await once(parent.stdout, 'data')
  const family = descendantsOf(parent.pid)
  expect(family.length).toBeGreaterThanOrEqual(2)

  parent.kill('SIGKILL')
  await eventually(() => expect(stillRunning(family)).toEqual([]))
})

test('stop ends a suspended child and what it started', async () => {
  const lines = []
  const child = startChild('sh', withGrandchild, { onLine: (line) => lines.push(line) })
  await eventually(() => lines.length > 0)
  const family = [child.pid, ...descendantsOf(child.pid)]
  child.signal('SIGSTOP')
  await child.stop()
  await eventually(() => expect(stillRunning(family)).toEqual([]))
})

test('arguments are not read by a shell', async () => {
  const lines = []
  await runToEnd('printf', ['%s\\n', '$HOME; "a" *', ''], { onLine: (line) => lines.push(line) })
  expect(lines).toEqual(['$HOME; "a" *', ''])
})

test('a server that ends while starting is reported with its last words', async () => {
  const child = startChild('sh', ['-c', 'echo no such database >&2; exit 3'])
  await expect(untilAnswering('it', child, async () => false)).rejects.toThrow(/\(3\)\nno such database/)
})
