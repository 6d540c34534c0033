// Runs a TypeScript file of the workspace, which Node cannot load by itself: node scripts/run.mjs FILE [ARG...]
import { mkdir } from 'node:fs/promises'
import { dirname, join, relative } from 'node:path'
import { pathToFileURL } from 'node:url'
import { build } from 'esbuild'
import writeFileAtomic from 'write-file-atomic'
import { bundleOptions, root } from './bundle-options.mjs'

const entry = relative(root, process.argv[2])
// One level below the root, as bench/ and scripts/ are, so that paths from import.meta still hold.
const outfile = join(root, '.toolplane', `${entry.replaceAll('/', '-')}.mjs`)

// esbuild prints its own errors.
const { outputFiles } = await build({ ...bundleOptions, entryPoints: [entry], outfile, write: false }).catch(
  () => process.exit(1),
)
await mkdir(dirname(outfile), { recursive: true })
await writeFileAtomic(outfile, outputFiles[0].contents, { fsync: false })

process.argv.splice(1, 2, outfile)
await import(pathToFileURL(outfile).href)
