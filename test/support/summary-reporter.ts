import type { Reporter, TestCase, TestModule } from 'vitest/node'

/** The real proxy cannot be installed everywhere, so CI accepts this one reason for a skip. */
function needsAgentgateway(test: TestCase): boolean {
  const result = test.result()
  const note = result.state === 'skipped' ? result.note : ''
  return !process.env.AGENTGATEWAY_BIN && /real agentgateway/.test(`${test.fullName} ${note}`)
}

/** Ends the run with one plain line. With CI=true, a skipped test counts as failed. */
export const summaryReporter: Reporter = {
  onTestRunEnd(modules: readonly TestModule[], unhandledErrors) {
    const tests = modules.flatMap(({ children }) => [...children.allTests()])
    const inState = (...states: string[]) => tests.filter((test) => states.includes(test.result().state))
    const skipped = inState('skipped', 'pending')
    const refused = process.env.CI === 'true' ? skipped.filter((test) => !needsAgentgateway(test)) : []
    for (const test of refused)
      console.log(`CI allows no skip: ${test.module.relativeModuleId} > ${test.fullName}`)

    // A file that does not load, or a hook that throws, fails no test of its own.
    const brokenSuites = modules
      .flatMap((module) => [module, ...module.children.allSuites()])
      .filter((suite) => suite.errors().length > 0)
    const failed = inState('failed').length + refused.length + brokenSuites.length + unhandledErrors.length
    if (failed > 0) process.exitCode = 1
    console.log(
      `${inState('passed').length} passed, ${failed} failed, ${skipped.length - refused.length} skipped`,
    )
  },
}
