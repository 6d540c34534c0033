import { kinds } from '@toolplane/model'
import { code, page, table } from './markdown.ts'

export interface OpenApiDocument {
  paths: Record<string, Record<string, { summary?: string }>>
}

const plurals = Object.values(kinds).map(({ plural }) => plural)
const objectPath = new RegExp(`/(?:${plurals.join('|')})(/[^/]+)?$`)

const introduction = `Use the REST API to do from a program whatever the command does. \`GET /openapi.json\` describes every parameter and body.

\`\`\`sh
curl -H "Authorization: Bearer $(toolplane dev token alice --api)" http://127.0.0.1:7400/v1/whoami
\`\`\`

- A token needs the API's own audience, and its holder's [role](roles.md) decides what it may do.
- A write returns once it is stored, or with \`wait=enforced\` once it is in force everywhere. If that wait runs out, the answer
  is 504 and the write is still stored.
- To avoid overwriting someone's edit, send the object's \`ETag\` in \`If-Match\`, or leave \`metadata.revision\` in it.
- To retry a write safely, give it an \`Idempotency-Key\` header. A repeat stores nothing more, and is answered with the
  revision that the first one made. The same key with a different request gets 422. The command and the TypeScript client send
  a key by themselves. \`GET /v1/revisions?idempotencyKey=KEY\` shows whether your write was stored.
- To give access for a time, add a query such as \`expiresIn=1h\` to an apply. Each of its grants that has no \`expiresAt\` then
  ends that long after it is stored, whatever your own clock says.
- \`POST /v1/apply?dryRun=true\` returns a [plan](audit.md#plan-a-change). Send a large apply as \`application/jsonl\`, one manifest a line.
- A list is \`{items, next}\`. Pass \`next\` as \`cursor\` until it is null.
- An error is an RFC 9457 problem document.

## The TypeScript client

In a clone, \`npm run pack:client\` writes a package that you install by its path.

\`\`\`ts
import { createClient } from '@toolplane/client'
import { buildManifest } from '@toolplane/client/manifests'

const client = createClient({ url: 'https://toolplane.example.com', token: 'TOKEN' })
const grant = buildManifest('ToolGrant', { name: 'triage' }, { route: 'github', subjects: ['team:sre'] })
const { revision } = await client.apply([grant], { wait: 'enforced' })
\`\`\`

## Requests

Each [object](resources.md) takes \`GET\`, \`PUT\` and \`DELETE\` at \`/v1/namespaces/{namespace}/{plural}/{name}\`, or at
\`/v1/{plural}/{name}\` if its kind has no namespace. Leave out the name to list them.`

export function apiPage({ paths }: OpenApiDocument): string {
  const exported = Object.keys(paths).filter((path) => `${path}/export` in paths)
  const rows = Object.entries(paths)
    .filter(([path]) => !objectPath.test(path) && !exported.some((list) => path === `${list}/export`))
    .flatMap(([path, methods]) =>
      Object.entries(methods).map(([method, { summary = '' }]) => [
        code(`${method.toUpperCase()} ${path}${exported.includes(path) ? '[/export]' : ''}`),
        summary,
      ]),
    )
  return page(
    'The API',
    'api.ts',
    introduction,
    'Where a path below can end in `/export`, that gives every row as JSON Lines or CSV.',
    table(['Request', 'Purpose'], rows),
  )
}
