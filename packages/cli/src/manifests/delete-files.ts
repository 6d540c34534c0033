import type { Kind, WriteResult } from '@toolplane/client'
import { checkDocuments } from '@toolplane/model/manifests/check-documents'
import pMap from 'p-map'
import type { NamespaceFlag } from '../arguments.ts'
import { connect } from '../connection.ts'
import { ignoreMissing } from '../failure.ts'
import { combined, printWrite, type WriteFlags, write } from '../writing.ts'
import { type FileDocument, located } from './file-problems.ts'
import { readManifestFiles } from './read-files.ts'

/** What gives access goes before what restricts it, so that no step on the way allows more. */
const stages: Record<Kind, number> = {
  ToolRoute: 0,
  ToolGrant: 1,
  AgentGrant: 1,
  Team: 1,
  ToolServer: 1,
  ToolGateway: 1,
  RoutePolicy: 2,
  GatewayPolicy: 2,
  Block: 2,
}

function check(documents: FileDocument[]) {
  try {
    return checkDocuments(documents)
  } catch (error) {
    throw located(documents, error)
  }
}

export async function deleteFiles(paths: string[], flags: WriteFlags & NamespaceFlag): Promise<WriteResult> {
  const { manifests, skipped } = check(await readManifestFiles(paths, flags.namespace))
  const { client } = await connect(flags)
  const results: WriteResult[] = []
  await write(flags, async (options) => {
    for (const stage of new Set(Object.values(stages))) {
      await pMap(
        manifests.filter(({ object }) => stages[object.kind] === stage),
        async ({ object: { kind, namespace, name } }) => {
          const result = await client.delete(kind, name, { ...options, namespace }).catch(ignoreMissing)
          if (result) results.push(result)
        },
        { concurrency: 32 },
      )
    }
  }).catch(async (error) => {
    if (results.length > 0) await printWrite(combined(results), flags)
    throw error
  })
  return { ...combined(results), skipped }
}
