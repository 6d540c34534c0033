import { afterAll, beforeAll, describe, expect, test } from 'vitest'
import { noBrowser, reviewPlan, settled, startBrowser } from '../support/browser.ts'
import { layoutFaults } from './layout-faults.ts'
import { startLongNamedSample } from './long-names.ts'

describe.skipIf(noBrowser)(`the console's layout${noBrowser}`, () => {
  let stack
  let readers
  let browser
  beforeAll(async () => {
    ;[{ stack, readers }, browser] = await Promise.all([startLongNamedSample(), startBrowser()])
  })
  afterAll(() => Promise.all([browser?.stop(), stack?.stop()]))

  async function expectWhole(page, view) {
    // A phone, two windows too narrow for every column, and a laptop.
    for (const width of [390, 900, 1100, 1280]) {
      await page.setViewportSize({ width, height: 900 })
      expect.soft(await layoutFaults(page), `${view} at ${width} px`).toEqual([])
    }
  }

  test('long names are shown whole, with no word broken and every action in reach', async () => {
    for (const { token, views } of readers) {
      const { page } = await browser.openConsole(stack, '/requests', { token })
      await settled(page)
      for (const [address, text] of Object.entries(views)) {
        await page.evaluate((to) => history.pushState(null, '', to), address)
        await page.getByText(text).first().waitFor()
        await settled(page)
        await expectWhole(page, address)
        if (!address.includes('open=undo')) continue
        await reviewPlan(page)
        await expectWhole(page, `the plan of ${address}`)
      }
      await page.close()
    }
  }, 300_000)
})
