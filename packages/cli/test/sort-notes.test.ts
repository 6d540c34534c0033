import { expect, onTestFinished, test, vi } from 'vitest'
import { printWarnings } from '../src/plan/sort-notes.ts'

test('a write warns of what its plan lists as gains, and not of losses', () => {
  const write = vi.spyOn(process.stderr, 'write').mockReturnValue(true)
  onTestFinished(() => write.mockRestore())
  const codes = ['groups', 'unlisted-gain', 'unlisted-loss', 'unknown-team']
  printWarnings({ warnings: codes.map((code) => ({ code, message: code })) })
  expect(write.mock.calls.join('')).toBe('warning: unlisted-gain\nwarning: unknown-team\nnote: groups\n')
})
