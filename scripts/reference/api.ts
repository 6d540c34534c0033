import { kinds } from '@toolplane/model'
import { partition, uniqBy } from 'es-toolkit'
import { code, page, table } from './markdown.ts'

interface Operation {
  summary?: string
  parameters?: { in: string; name: string }[]
}

export interface OpenApiDocument {
  paths: Record<string, Record<string, Operation>>
}

const plurals = Object.values(kinds).map(({ plural }) => plural)
const objectPath = new RegExp(`/(?:${plurals.join('|')})(/[^/]+)?$`)

function queryOf({ parameters = [] }: Operation): string {
  return parameters.flatMap((parameter) => (parameter.in === 'query' ? code(parameter.name) : [])).join(', ')
}

const introduction = `The route service answers REST under \`/v1\`. \`GET /openapi.json\` describes every parameter and body, and needs no token.

\`\`\`sh
curl -H "Authorization: Bearer $(toolplane dev token alice --api)" http://127.0.0.1:7400/v1/whoami
\`\`\`

- **Tokens** come from \`TOOLPLANE_API_ISSUER\` and carry the API's own audience. One that also carries a gateway's is refused.
  What a token may do is a matter of [roles](roles.md).
- **Writes** return once they are stored. With \`wait=enforced\` they return once they are in force everywhere. A wait that runs out
  is a 504 with the \`revision\`, which is stored, and who is \`unconfirmed\`.
- **Conflicts.** Send an object's \`ETag\` back in \`If-Match\`, or leave \`metadata.revision\` in it, and the write fails if the
  object has changed since.
- **Lists** are \`{items, next}\`. Pass \`next\` as \`cursor\` until it is null.
- **Errors** are RFC 9457 problem documents. For a bad manifest, \`errors\` names each document, line and field.

## The TypeScript client

In a clone, \`npm run pack:client\` writes a package that needs nothing else of Toolplane. Install that file by its path.

\`\`\`ts
import { createClient } from '@toolplane/client'
import { buildManifest } from '@toolplane/client/manifests'

const client = createClient({ url: 'https://toolplane.example.com', token: 'TOKEN' })
const grant = buildManifest('ToolGrant', { name: 'triage' }, { route: 'github', subjects: ['team:sre'] })
const { revision } = await client.apply([grant], { wait: 'enforced' })
\`\`\`

\`@toolplane/client/agent-context\` signs an [agent's requests](decisions.md#agents).`

export function apiPage({ paths }: OpenApiDocument): string {
  const operations = Object.entries(paths).flatMap(([path, methods]) =>
    Object.entries(methods).map(([method, operation]) => ({
      isForObjects: objectPath.test(path),
      request: code(`${method.toUpperCase()} ${path.replace(objectPath, '/{plural}$1')}`),
      summary: operation.summary ?? '',
      query: queryOf(operation),
    })),
  )
  const [forObjects, others] = partition(
    uniqBy(operations, ({ request }) => request),
    ({ isForObjects }) => isForObjects,
  )
  return page(
    'The API',
    'api.ts',
    introduction,
    '## Objects',
    'Each [kind](resources.md) is listed, read, stored and deleted under its plural. `GET /v1/{plural}` lists every namespace.',
    table(
      ['Request', 'Query'],
      forObjects.map(({ request, query }) => [request, query]),
    ),
    '## Other requests',
    table(
      ['Request', 'Purpose', 'Query'],
      others.map(({ request, summary, query }) => [request, summary, query]),
    ),
  )
}
