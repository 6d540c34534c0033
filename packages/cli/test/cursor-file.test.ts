import { writeFile } from 'node:fs/promises'
import { join } from 'node:path'
import { expect, onTestFinished, test, vi } from 'vitest'
import { temporaryDirectory } from '../../../test/support/temporary-directory.ts'
import { readCursorFile } from '../src/decision-log/cursor-file.ts'

async function read(content) {
  const file = join(await temporaryDirectory(), 'decisions.cursor')
  await writeFile(file, content)
  return readCursorFile(file)
}

test.for(['120', '120\r\n', '\ufeff120\r\n', '\n 120 \n\n'])('the cursor in %j is 120', async (text) => {
  expect(await read(text)).toMatchObject({ id: '120' })
})

test('anything but one number is refused', async () => {
  for (const content of ['1,200', '12\n13', '-1', '1.2E+11', '\0\0\0\0', Buffer.from('120', 'utf16le')])
    await expect(read(content)).rejects.toThrow('is not a cursor file')
})

test('an empty file, which may have lost its place, gets a warning', async () => {
  const stderr = vi.spyOn(process.stderr, 'write').mockReturnValue(true)
  onTestFinished(() => stderr.mockRestore())
  expect(await read('')).toBeUndefined()
  expect(stderr).toHaveBeenCalledWith(expect.stringContaining('is empty; following from the present'))
})
