import { writeFile } from 'node:fs/promises'
import { join } from 'node:path'
import { startChild } from '@toolplane/dev-env/child'
import { installed } from '../install.ts'
import { type Client, configFor } from './client.ts'
import { type ModelApi, playModel } from './stand-in-model.ts'

const usage = { input_tokens: 1, output_tokens: 1 }

const messagesApi: ModelApi = {
  path: /^\/v1\/messages(\?|$)/,
  prefix: (entry) => `mcp__${entry}__`,
  offered: ({ tools = [] }) => tools.map(({ name }) => name),
  calling: (id, name, args) =>
    Object.entries({
      message_start: { message: { id: `msg_${id}`, type: 'message', role: 'assistant', content: [], usage } },
      content_block_start: { index: 0, content_block: { type: 'tool_use', id, name, input: {} } },
      content_block_delta: {
        index: 0,
        delta: { type: 'input_json_delta', partial_json: JSON.stringify(args) },
      },
      content_block_stop: { index: 0 },
      message_delta: { delta: { stop_reason: 'tool_use' }, usage },
      message_stop: {},
    })
      .map(([type, event]) => `event: ${type}\ndata: ${JSON.stringify({ type, ...event })}\n\n`)
      .join(''),
  outcome({ messages }, id) {
    const result = messages.flatMap(({ content }) => content).find((block) => block.tool_use_id === id)
    return { failed: Boolean(result.is_error), text: JSON.stringify(result.content) }
  },
}

export const claudeCode: Client = {
  name: 'Claude Code',
  packages: [['npm', '@anthropic-ai/claude-code']],
  unlisted: 'No such tool available',
  offersLostTools: true,
  start: (entries, sandbox) =>
    playModel(messagesApi, async (modelUrl) => {
      const place = await sandbox.place({
        ANTHROPIC_BASE_URL: modelUrl,
        ANTHROPIC_API_KEY: 'stand-in',
        // Telemetry, error reports and updates.
        CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: '1',
      })
      await writeFile(join(place.cwd, '.mcp.json'), JSON.stringify(configFor('claude-code', entries)))
      const launcher = await installed('npm', 'node_modules/@anthropic-ai/claude-code/cli-wrapper.cjs')
      const allowed = entries.map(({ name }) => `mcp__${name}`).join()
      // Bare, it leaves the user's keychain alone.
      const args = ['--bare', '--mcp-config=.mcp.json', '--tools=', `--allowed-tools=${allowed}`]
      return startChild(process.execPath, [launcher, ...args, '--print', 'Use your tools.'], place)
    }),
}
