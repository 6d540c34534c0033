import type { Page } from 'playwright-core'

/** What is cut, hidden, out of reach, or broken in the middle of a word. */
export const layoutFaults = (page: Page) =>
  page.evaluate(async () => {
    // Rows are measured in one frame, and placed in the next.
    await new Promise((drawn) => requestAnimationFrame(() => requestAnimationFrame(drawn)))
    const faults = new Set<string>()
    const checks: Record<string, [string, (element: Element) => boolean]> = {
      'too wide': [
        'html, main, .panel, th, td, .notice, .card:not(.grid)',
        (box) => box.scrollWidth > box.clientWidth + 1,
      ],
      cut: ['.side code', (name) => name.scrollHeight > name.clientHeight + 1],
      hidden: ['td', (cell) => !!cell.textContent && !cell.checkVisibility()],
      'out of reach': [
        'td:last-child a, .actions button',
        (action) => action.getBoundingClientRect().right > innerWidth,
      ],
      // Subjects differ by case.
      misspelt: ['.notice', ({ textContent }) => textContent.includes('User:')],
    }
    for (const [fault, [selector, isAtFault]] of Object.entries(checks))
      for (const element of [...document.querySelectorAll(selector)].filter(isAtFault))
        faults.add(`${fault}: ${element.localName} ${element.textContent.slice(0, 60)}`)

    const texts = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT)
    const range = document.createRange()
    while (texts.nextNode()) {
      const text = texts.currentNode
      // A longer run is a hash or a key, which may break anywhere.
      for (const { 0: word, index } of text.textContent.matchAll(/(?<![a-z\d])[a-z]{2,20}(?![a-z\d])/gi)) {
        range.setStart(text, index)
        range.setEnd(text, index + word.length)
        if (new Set([...range.getClientRects()].map(({ top }) => top)).size > 1)
          faults.add(`broken: ${word} in ${text.parentElement.textContent.slice(0, 60)}`)
      }
    }
    return [...faults]
  })
