// Keeps another gateway's list of MCP servers equal to Toolplane's routes. See docs/events.md.
//
//   npm install eventsource
//   TOOLPLANE_API=https://toolplane.example.com TOOLPLANE_TOKEN=... node subscriber.mjs servers.json
import { rename, writeFile } from 'node:fs/promises'
import { EventSource } from 'eventsource'

const { TOOLPLANE_API: api, TOOLPLANE_TOKEN: token } = process.env
const [file = 'servers.json'] = process.argv.slice(2)

const signedFetch = (url, init) =>
  fetch(url, { ...init, headers: { ...init?.headers, authorization: `Bearer ${token}` } })

async function writeConfig() {
  const mcpServers = {}
  for (let cursor = ''; cursor !== null; ) {
    const response = await signedFetch(`${api}/v1/toolroutes?limit=1000&cursor=${cursor}`)
    if (!response.ok) throw new Error(`the API answered ${response.status}`)
    const { items, next } = await response.json()
    // These are the URLs of Toolplane's gateway, so its grants and filters still hold.
    for (const { status } of items) if (status.url) mcpServers[status.serverId] = { url: status.url }
    cursor = next
  }
  // The rename keeps a reader from seeing half a file.
  await writeFile(`${file}.new`, JSON.stringify({ mcpServers }, null, 2))
  await rename(`${file}.new`, file)
  console.log(`wrote ${Object.keys(mcpServers).length} servers to ${file}`)
}

let writing = Promise.resolve()
let queued = false

/** One write at a time. Any number of changes during one lead to one more. */
function refresh() {
  if (queued) return
  queued = true
  writing = writing.then(() => {
    queued = false
    return writeConfig().catch((error) => {
      console.error(`${error.message}; trying again`)
      setTimeout(refresh, 1000)
    })
  })
}

const accessOnly = ['ToolGrant', 'AgentGrant', 'Team', 'Block']

// The stream is opened before the first list, so no change can fall between them.
const events = new EventSource(`${api}/v1/events?status=true`, { fetch: signedFetch })
events.addEventListener('ready', refresh)
events.addEventListener('reset', refresh)
// A new route gets its URL only once a gateway serves it, which is no revision.
events.addEventListener('status', refresh)
events.addEventListener('change', ({ data }) => {
  const { changes } = JSON.parse(data).data
  if (changes.some(({ kind }) => !accessOnly.includes(kind))) refresh()
})
events.addEventListener('error', ({ message }) => {
  if (events.readyState !== EventSource.CLOSED) return
  console.error(`the API refused the stream: ${message}`)
  process.exit(1)
})
