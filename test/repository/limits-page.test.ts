import { expect, test } from 'vitest'
import { limitsPage } from '../../scripts/reference/limits.ts'

test('the limits page follows the code', () =>
  expect(limitsPage()).toMatchFileSnapshot('../../docs/limits.md'))
