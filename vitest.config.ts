import { availableParallelism } from 'node:os'
import { defineConfig } from 'vitest/config'
import { summaryReporter } from './test/support/summary-reporter.ts'

export default defineConfig({
  test: {
    include: ['{packages,services}/*/test/**/*.test.ts', 'test/**/*.test.ts'],
    globalSetup: 'test/support/global-setup.ts',
    reporters: ['default', summaryReporter],
    // Tests wait on conditions, so these only bound a hang, with room for a busy machine.
    testTimeout: 90_000,
    hookTimeout: 180_000,
    // Most test files spend their time waiting for servers.
    maxWorkers: Math.min(availableParallelism() + 1, 8),
  },
})
