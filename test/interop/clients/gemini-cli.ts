import { mkdir, writeFile } from 'node:fs/promises'
import { join } from 'node:path'
import { startChild } from '@toolplane/dev-env/child'
import { installed } from '../install.ts'
import { type Client, configFor } from './client.ts'
import { type ModelApi, playModel } from './stand-in-model.ts'

const geminiApi: ModelApi = {
  path: /:streamGenerateContent/,
  prefix: (entry) => `mcp_${entry}_`,
  offered: ({ tools }) => tools.flatMap((tool) => tool.functionDeclarations ?? []).map(({ name }) => name),
  calling(id, name, args) {
    const content = { role: 'model', parts: [{ functionCall: { id, name, args } }] }
    return `data: ${JSON.stringify({ candidates: [{ content, finishReason: 'STOP' }] })}\n\n`
  },
  outcome({ contents }) {
    const { response } = contents.at(-1).parts.find((part) => part.functionResponse).functionResponse
    return { failed: 'error' in response, text: JSON.stringify(response) }
  },
}

const settings = {
  general: { enableAutoUpdate: false, enableAutoUpdateNotification: false },
  privacy: { usageStatisticsEnabled: false },
  telemetry: { enabled: false },
  security: { auth: { selectedType: 'gemini-api-key' } },
  model: { name: 'gemini-2.5-flash', disableLoopDetection: true },
  tools: { useRipgrep: false },
}

export const geminiCli: Client = {
  name: 'Gemini CLI',
  packages: [['npm', '@google/gemini-cli']],
  unlisted: 'not found',
  start: (entries, sandbox) =>
    playModel(geminiApi, async (modelUrl) => {
      const place = await sandbox.place({
        GOOGLE_GEMINI_BASE_URL: modelUrl,
        GEMINI_API_KEY: 'stand-in',
        GEMINI_CLI_TRUST_WORKSPACE: 'true',
        GEMINI_CLI_NO_RELAUNCH: 'true',
        // Not the user's keychain.
        GEMINI_FORCE_FILE_STORAGE: 'true',
      })
      const file = JSON.stringify({ ...settings, ...configFor('gemini', entries) })
      await mkdir(join(place.cwd, '.gemini'))
      await writeFile(join(place.cwd, '.gemini/settings.json'), file)
      const command = await installed('npm', 'node_modules/.bin/gemini')
      return startChild(command, ['--approval-mode=yolo', '--prompt', 'Use your tools.'], place)
    }),
}
