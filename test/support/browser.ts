import { execFile } from 'node:child_process'
import { join } from 'node:path'
import { promisify } from 'node:util'
import axe from 'axe-core'
import { chromium, type Page } from 'playwright-core'
import which from 'which'

export const executablePath =
  process.env.CHROMIUM_BIN ??
  ['chromium', 'chromium-browser', 'google-chrome']
    .map((name) => which.sync(name, { nothrow: true }))
    .find(Boolean)

/** Why the browser tests cannot run, for their titles. Empty when they can. */
export const noBrowser = executablePath ? '' : ' (skipped: no chromium on PATH, and no CHROMIUM_BIN)'

export const browserArguments = [
  '--disable-gpu',
  '--disable-quic',
  '--no-first-run',
  '--disable-background-networking',
  '--disable-component-update',
  '--disable-sync',
  // Only the tests' own servers can be reached.
  '--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost',
]

export const buildConsole = () =>
  promisify(execFile)(process.execPath, [join(import.meta.dirname, '../../packages/console/build.mjs')])

export async function startBrowser() {
  await buildConsole()
  const browser = await chromium.launch({ executablePath, args: browserArguments })

  /** A new profile. `faults` gathers the page's exceptions and breaches of its content security policy. */
  async function open(url: string, options = {}) {
    const page = await browser.newPage({
      viewport: { width: 1360, height: 820 },
      locale: 'en-GB',
      ...options,
    })
    page.setDefaultTimeout(60_000)
    const faults: string[] = []
    const requests: URL[] = []
    page.on('pageerror', (error) => faults.push(error.message))
    page.on('request', (request) => requests.push(new URL(request.url())))
    await page.exposeFunction('reportFault', (fault) => faults.push(fault))
    await page.addInitScript(
      `addEventListener('securitypolicyviolation', (e) => reportFault(e.violatedDirective + ' ' + e.sample))`,
    )
    await page.goto(url)
    return { page, faults, requests }
  }

  return {
    open,
    /** The console, by the kind of link that `dev` prints. */
    openConsole: ({ endpoints }, path: string, { token = endpoints.token, ...options } = {}) =>
      open(`${endpoints.api}${path}#token=${token}`, options),
    stop: () => browser.close(),
  }
}

export const button = (page: Page, name: string) => page.getByRole('button', { name, exact: true })
export const link = (within, name: string) => within.getByRole('link', { name, exact: true })
export const row = (page: Page, text: string) => page.getByRole('row').filter({ hasText: text })

export const settled = async (page: Page) => {
  await page.locator('.shell, .gate button').first().waitFor()
  await page.locator('.loading').first().waitFor({ state: 'detached' })
}

/** Goes from a filled form to its plan, and gives the plan's text. */
export async function reviewPlan(page: Page) {
  await button(page, 'Review plan').click()
  await button(page, 'Apply').waitFor()
  return (await page.getByRole('dialog').innerText()).replace(/\s+/g, ' ')
}

export async function applyPlan(page: Page) {
  await button(page, 'Apply').click()
  await page.getByText(/Revision \d+ is enforced/).waitFor()
  await button(page, 'Done').click()
}

export async function seriousAxeFindings(page: Page) {
  if (!(await page.evaluate('!!window.axe'))) await page.evaluate(axe.source)
  const { violations } = await page.evaluate<axe.AxeResults>(
    "axe.run({ preload: false, resultTypes: ['violations'] })",
  )
  return violations
    .filter(({ impact }) => impact === 'serious' || impact === 'critical')
    .map(({ id, nodes }) => `${id}: ${nodes[0].html} ${nodes[0].failureSummary}`)
}
