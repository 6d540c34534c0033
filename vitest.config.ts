import { availableParallelism } from 'node:os'
import { defineConfig } from 'vitest/config'
import { summaryReporter } from './test/support/summary-reporter.ts'

// It starts twenty processes and judges calls by their deadlines, so it gets the machine to itself.
const chaos = 'test/chaos/chaos.test.ts'
// Tests wait on conditions, so these only bound a hang, with room for a busy machine.
const timeouts = { testTimeout: 90_000, hookTimeout: 180_000 }

export default defineConfig({
  test: {
    globalSetup: 'test/support/global-setup.ts',
    reporters: ['default', summaryReporter],
    // Most test files spend their time waiting for servers.
    maxWorkers: Math.min(availableParallelism() + 1, 8),
    projects: [
      {
        test: {
          name: 'shared',
          include: ['{packages,services}/*/test/**/*.test.ts', 'test/**/*.test.ts'],
          exclude: [chaos, '**/node_modules/**'],
          ...timeouts,
        },
      },
      { test: { name: 'alone', include: [chaos], sequence: { groupOrder: 1 }, ...timeouts } },
    ],
  },
})
