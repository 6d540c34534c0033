import { constants } from 'node:buffer'
import { createReadStream } from 'node:fs'
import { stat } from 'node:fs/promises'
import { join } from 'node:path'
import { buffer } from 'node:stream/consumers'
import { legacyHookDecode } from '@exodus/bytes/encoding-lite.js'
import { ManifestError, readYaml, type SourceDocument, unwrapList } from '@toolplane/manifests'
import { isKind, isRecord, kinds, limits } from '@toolplane/model/schemaless'
import { attempt, once } from 'es-toolkit'
import { Failure } from '../failure.ts'
import { oneLine } from '../terminal/escape.ts'
import { describeAt, type FileDocument, problemsIn, refusal } from './file-problems.ts'

const standardInput = '-'

export const fileName = (path: string): string => (path === standardInput ? '<stdin>' : path)

/** Standard input can be read only once. */
const piped = once(() => process.stdin.toArray())

async function* chunksOf(path: string): AsyncGenerator<Buffer> {
  yield* path === standardInput ? await piped() : createReadStream(path)
}

export async function readText(path: string): Promise<string> {
  const bytes = await buffer(chunksOf(path))
  if (bytes.length > limits.requestBytes)
    throw new Failure(`${fileName(path)} is over ${limits.requestBytes} bytes`)
  return legacyHookDecode(bytes)
}

/** A file may hold more than a string can, so a long one is cut between two documents. */
async function* piecesOf(path: string): AsyncGenerator<{ text: string; firstLine: number }> {
  const most = constants.MAX_STRING_LENGTH
  let held: Buffer[] = []
  let size = 0
  let firstLine = 1
  for await (const chunk of chunksOf(path)) {
    const cut = size > limits.requestBytes ? chunk.toString('latin1').search(/(?<=\n)---\r?\n/) : -1
    if (size + (cut < 0 ? chunk.length : cut) > most)
      throw new Failure(
        `${fileName(path)} holds a document of over ${most} bytes; save it in UTF-8, with a line of --- between its objects`,
      )
    if (cut >= 0) {
      const text = legacyHookDecode(Buffer.concat([...held, chunk.subarray(0, cut)]))
      yield { text, firstLine }
      firstLine += text.split('\n').length - 1
      held = []
      size = 0
    }
    const rest = chunk.subarray(Math.max(cut, 0))
    held.push(rest)
    size += rest.length
  }
  yield { text: legacyHookDecode(Buffer.concat(held)), firstLine }
}

export async function filesAt(path: string): Promise<string[]> {
  if (path === standardInput) return [path]
  const found = await stat(path).catch((error: NodeJS.ErrnoException) => {
    throw error.code === 'ENOENT' ? new Failure(`${path}: no such file or directory`) : error
  })
  if (!found.isDirectory()) return [path]
  const { glob } = await import('tinyglobby')
  const names = await glob('**/*.{yaml,yml,json}', {
    cwd: path,
    caseSensitiveMatch: false,
    ignore: ['**/node_modules'],
  })
  if (names.length === 0) throw new Failure(`${path} holds no .yaml, .yml or .json file`)
  return names.sort().map((name) => join(path, name))
}

/** Gives the namespace to documents that name none. One that names another was not meant for this apply. */
function placeIn(namespace: string, documents: FileDocument[]): void {
  const problems = documents.flatMap(({ value }, index) => {
    if (!isRecord(value) || !isRecord(value.metadata)) return []
    const kind = String(value.kind)
    if (!isKind(kind) || !kinds[kind].namespaced) return []
    if ((value.metadata.namespace ?? namespace) !== namespace) {
      return { document: index + 1, field: 'metadata.namespace', message: `differs from -n ${namespace}` }
    }
    value.metadata = { ...value.metadata, namespace }
    return []
  })
  if (problems.length > 0) throw problemsIn(documents, problems)
}

const inOneLine = (json: string) => oneLine(json.replace(/\r?\n/g, ''))

/**
 * A large `export -o json` is one document, whose syntax tree as YAML would take gigabytes. Text that prints back as
 * it came, but for its line ends and our escapes, has no key twice, which is all that JSON.parse would hide.
 */
function readExportedJson(text: string): SourceDocument[] | undefined {
  // The YAML reader refuses bytes that could not be decoded.
  if (text.length <= limits.yamlDocumentBytes || text.includes('\uFFFD')) return undefined
  const [, value] = attempt(() => JSON.parse(text))
  if (!value) return undefined
  const given = inOneLine(text.trimEnd())
  const isFaithful = [0, 2].some((indent) => inOneLine(JSON.stringify(value, null, indent)) === given)
  return isFaithful ? unwrapList({ value }, Infinity) : undefined
}

/** The documents of files, directories and standard input, each knowing where it came from. */
export async function readManifestFiles(paths: string[], namespace?: string): Promise<FileDocument[]> {
  const documents: FileDocument[] = []
  const problems: string[] = []
  for (const path of new Set((await Promise.all(paths.map(filesAt))).flat())) {
    const file = fileName(path)
    try {
      for await (const { text, firstLine } of piecesOf(path))
        for (const document of readExportedJson(text) ?? readYaml(text, firstLine))
          documents.push({ ...document, file })
    } catch (error) {
      if (!(error instanceof ManifestError)) throw error
      problems.push(...error.problems.map((problem) => describeAt(file, problem)))
    }
  }
  if (problems.length > 0) throw refusal(problems)
  if (documents.length === 0) throw new Failure(`there are no documents in ${paths.join(', ')}`)
  if (namespace !== undefined) placeIn(namespace, documents)
  return documents
}
