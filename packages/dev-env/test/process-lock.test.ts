import { execFile } from 'node:child_process'
import { promisify } from 'node:util'
import { expect, onTestFinished, test } from 'vitest'
import { temporaryDirectory } from '../../../test/support/temporary-directory.ts'
import { findProgram } from '../src/install/find-program.ts'
import { tryLock } from '../src/process-lock.ts'
import { newerNodeProgram } from '../src/programs/node.ts'

test('a lock holds against another version of Node', { timeout: 300_000 }, async () => {
  const dir = await temporaryDirectory()
  onTestFinished(await tryLock(dir))
  const script = `
    const { isLocked, tryLock } = await import(process.argv[1])
    console.log(JSON.stringify({ seen: await isLocked(process.argv[2]), taken: !!(await tryLock(process.argv[2])) }))`
  const module = new URL('../src/process-lock.ts', import.meta.url).href
  const node = await findProgram(newerNodeProgram)
  const { stdout } = await promisify(execFile)(node, ['--input-type=module', '-e', script, module, dir])
  expect(JSON.parse(stdout)).toEqual({ seen: true, taken: false })
})
