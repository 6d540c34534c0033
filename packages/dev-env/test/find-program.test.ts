import { createHash } from 'node:crypto'
import { mkdir, readdir, readFile, writeFile } from 'node:fs/promises'
import { join } from 'node:path'
import { create } from 'tar'
import { expect, onTestFinished, test } from 'vitest'
import { temporaryDirectory } from '../../../test/support/temporary-directory.ts'
import { printedBy } from '../src/install/describe.ts'
import { findProgram } from '../src/install/find-program.ts'
import { goInstall } from '../src/install/package-managers.ts'
import { releaseArchive } from '../src/install/release-archive.ts'
import { serveHttp } from '../src/serve-http.ts'

const describe = printedBy(['--version'])

async function writeWidget(dir, version) {
  await mkdir(dir, { recursive: true })
  await writeFile(join(dir, 'widget'), `#!/bin/sh\necho widget v${version}\n`, { mode: 0o755 })
  return dir
}

/** A maker's download site, and a machine with an empty PATH and cache. */
async function setUp() {
  const dir = await temporaryDirectory()
  await writeWidget(join(dir, 'widget-2.5.0'), '2.5.0')
  await create({ file: join(dir, 'archive'), cwd: dir, gzip: true }, ['widget-2.5.0'])
  const archive = await readFile(join(dir, 'archive'))
  const digest = createHash('sha256').update(archive).digest('hex')
  const site = { archive, sums: `${'0'.repeat(64)}  other.tar.gz\n${digest}  widget.tar.gz\n`, downloads: 0 }
  const server = await serveHttp(({ url }, response) => {
    if (url === '/SUMS') return response.end(site.sums)
    site.downloads++
    return response.end(site.archive)
  })
  onTestFinished(server.stop)

  const release = { url: `${server.url}/widget.tar.gz`, checksumsUrl: `${server.url}/SUMS`, strip: 1 }
  const sources = [goInstall('example.invalid/widget@v2.5.0'), releaseArchive(release)]
  const program = { command: 'widget', version: '2.5.0', oldestVersion: '2.2.0', describe, sources }
  const cache = join(dir, 'cache')
  const progress = []
  const find = (PATH = '') =>
    findProgram(program, { cache, environment: { PATH }, onProgress: (line) => progress.push(line) })
  return { dir, site, find, progress, home: join(cache, 'widget-2.5.0') }
}

test('the first copy on PATH that is new enough is used', async () => {
  const { dir, site, find } = await setUp()
  const path = [await writeWidget(join(dir, 'old'), '2.1.9'), await writeWidget(join(dir, 'new'), '2.10.0')]
  expect(await find(path.join(':'))).toBe(join(dir, 'new/widget'))
  expect(site.downloads).toBe(0)
})

test('runs that race install the pinned version once, and say so', async () => {
  const { dir, site, find, progress } = await setUp()
  const old = await writeWidget(join(dir, 'old'), '1.0.0')
  for (const path of await Promise.all([find(old), find(old), find(old)])) {
    expect(await describe(path)).toBe('widget v2.5.0\n')
  }
  await find()
  expect(site.downloads).toBe(1)
  expect(progress).toContainEqual(expect.stringMatching(/^Installing widget 2.5.0 from http/))
})

test('what an interrupted install left is replaced', async () => {
  const { find, home } = await setUp()
  await writeWidget(join(home, 'prefix/bin'), '0.0.0')
  expect(await describe(await find())).toBe('widget v2.5.0\n')
})

test.each([
  [{ archive: Buffer.from('something else') }, 'does not match its published checksum'],
  [{ sums: 'abc  other.tar.gz' }, 'has no checksum for widget.tar.gz'],
])('an archive that is not vouched for installs nothing (%#)', async (change, cause) => {
  const { site, find, home } = await setUp()
  Object.assign(site, change)
  const { message } = await find().catch((error) => error)
  expect(message).toMatch(new RegExp(`^Put widget 2.2.0 or later on PATH.*needs go.*${cause}`, 's'))
  expect(await readdir(home)).toEqual([])
})
