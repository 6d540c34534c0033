// Builds the console into dist/console, unless no file that went into it has changed.
import { existsSync, statSync } from 'node:fs'
import { mkdir, readdir, readFile, rm } from 'node:fs/promises'
import { join, relative } from 'node:path'
import { gzipSync } from 'node:zlib'
import writeFileAtomic from 'write-file-atomic'

const root = import.meta.dirname
const output = join(root, '../../dist/console')
const record = join(root, '../../node_modules/.cache/toolplane-console.json')
const page = join(output, 'index.html')
// An open tab loads some of them late.
const keepOldAssetsMs = 24 * 60 * 60 * 1000

function stampOf(path) {
  const stats = statSync(join(root, path), { throwIfNoEntry: false })
  return stats && `${stats.size} ${stats.mtimeMs}`
}

async function isFresh() {
  if (!existsSync(record)) return false
  const stamps = JSON.parse(await readFile(record, 'utf8'))
  return Object.entries(stamps).every(([path, stamp]) => stampOf(path) === stamp)
}

async function build() {
  const stamps = {}
  const note = (file) => {
    stamps[relative(root, file)] = stampOf(relative(root, file))
  }
  for (const name of await readdir(join(root, 'src'), { recursive: true })) note(join(root, 'src', name))
  note(import.meta.filename)

  // Vite would take React's development build from a test runner's NODE_ENV.
  process.env.NODE_ENV = 'production'
  const vite = await import('vite')
  const { output: files } = await vite.build({
    root,
    configFile: false,
    logLevel: 'warn',
    plugins: [{ name: 'note-inputs', load: (id) => void (existsSync(id) && note(id)) }],
    build: {
      write: false,
      // The content security policy allows no data: URL.
      assetsInlineLimit: 0,
      chunkSizeWarningLimit: 700,
      // "use client" means nothing without a server that renders.
      rolldownOptions: {
        onLog: (level, log, print) => log.code === 'MODULE_LEVEL_DIRECTIVE' || print(level, log),
      },
    },
  })

  // A running service may be serving these, so each file appears whole, and the page last.
  await mkdir(join(output, 'assets'), { recursive: true })
  const contents = new Map(files.map((file) => [join(output, file.fileName), file.code ?? file.source]))
  for (const [path, content] of [...contents])
    if (/\.(js|css)$/.test(path)) contents.set(`${path}.gz`, gzipSync(content))
  for (const path of [...contents.keys()].sort((a, b) => (a === page) - (b === page)))
    await writeFileAtomic(path, Buffer.from(contents.get(path)), { fsync: false })
  for (const name of await readdir(join(output, 'assets'))) {
    const path = join(output, 'assets', name)
    const written = statSync(path, { throwIfNoEntry: false })
    if (written && Date.now() - written.mtimeMs > keepOldAssetsMs) await rm(path, { force: true })
  }
  note(page)
  await mkdir(join(record, '..'), { recursive: true })
  await writeFileAtomic(record, JSON.stringify(stamps), { fsync: false })
}

if (!(await isFresh())) await build()
