import { claudeCode } from './claude-code.ts'
import { geminiCli } from './gemini-cli.ts'
import { inspector } from './inspector.ts'
import { mcpRemote } from './mcp-remote.ts'
import { pythonClients } from './python.ts'
import { typescriptSdk1, typescriptSdk2 } from './typescript-sdk.ts'

export const clients = [
  typescriptSdk1,
  typescriptSdk2,
  ...pythonClients,
  inspector,
  geminiCli,
  claudeCode,
  mcpRemote,
]
