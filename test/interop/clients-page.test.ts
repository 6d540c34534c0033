import { readFileSync } from 'node:fs'
import { expect, test } from 'vitest'
import { clients } from './clients/index.ts'
import { type Pinned, versionOf } from './pins.ts'
import { servers } from './servers.ts'

const page = readFileSync(new URL('../../docs/clients.md', import.meta.url), 'utf8')

/** The cells of each row of the table whose first column has this heading. */
function rowsOf(heading: string) {
  const table = page.split('\n\n').find((block) => block.startsWith(`| ${heading} |`))
  const [, , ...rows] = table.trim().split('\n')
  return rows.map((row) =>
    row
      .split('|')
      .slice(1, -1)
      .map((cell) => cell.trim()),
  )
}

const versions = (packages: Pinned[]) =>
  packages.map((pinned) => `\`${pinned[1]}\` ${versionOf(pinned)}`).join(', ')

test('the page lists the clients of the matrix, at their pinned versions and with what they need', () => {
  expect(
    rowsOf('Client').map(([name, packages, needs]) => [
      name,
      packages,
      needs.includes('`refusalStatus: 200`'),
    ]),
  ).toEqual(clients.map((client) => [client.name, versions(client.packages), !!client.needsRefusalStatus]))
})

test('the page lists the servers of the matrix, at their pinned versions', () => {
  expect(rowsOf('Server').map((cells) => cells.slice(0, 2))).toEqual(
    servers.map(({ packages, transport }) => [versions(packages), transport]),
  )
})
