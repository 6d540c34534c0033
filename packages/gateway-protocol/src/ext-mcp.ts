import proto from './proto/ext-mcp.proto?raw'
import { decodeStruct, encodeStruct, type Struct } from './struct.ts'
import { asBuffer, codec, messageType, unaryMethod } from './unary-method.ts'

/** An upstream's answer, on its way to the client. */
export interface McpResponse {
  /** The proxy's target names. */
  serviceNames: string[]
  method: string
  metadata: Struct
  /** The JSON-RPC `result`, as JSON. */
  result: Buffer
}

export const mcpErrorCodes = { unknown: 0, permissionDenied: 1, resourceExhausted: 2, invalid: 3 } as const

/** With none of the three, the client gets an error. */
export interface McpResponseResult {
  pass?: true
  /** Replaces the `result`. */
  mutated?: Buffer
  /** `reason` and `data` become the JSON-RPC error's `message` and `data`. */
  error?: { code: number; reason: string; data?: object }
}

interface WireResponse extends Pick<McpResponse, 'serviceNames' | 'method'> {
  metadataContext: Uint8Array
  mcpResponse: Uint8Array
}

interface WireResult {
  /** Which of the others is set. */
  result?: string
  pass?: object
  mutated?: Uint8Array
  error?: { code: number; reason: string; mcpError?: Uint8Array }
}

const response = codec<McpResponse, WireResponse>(
  messageType(proto, 'McpResponse'),
  ({ metadata, result, ...rest }) => ({
    ...rest,
    metadataContext: encodeStruct(metadata),
    mcpResponse: result,
  }),
  ({ serviceNames, method, metadataContext, mcpResponse }) => ({
    serviceNames,
    method,
    metadata: decodeStruct(asBuffer(metadataContext)),
    result: asBuffer(mcpResponse),
  }),
)

const result = codec<McpResponseResult, WireResult>(
  messageType(proto, 'McpResponseResult'),
  ({ pass, mutated, error }) => ({
    pass: pass && {},
    mutated,
    error: error && { ...error, mcpError: error.data && Buffer.from(JSON.stringify(error.data)) },
  }),
  ({ result, mutated, error }) => {
    if (error) {
      const { code, reason, mcpError } = error
      return {
        error: { code, reason, ...(mcpError?.length && { data: JSON.parse(asBuffer(mcpError).toString()) }) },
      }
    }
    if (result === 'mutated') return { mutated: asBuffer(mutated) }
    return result === 'pass' ? { pass: true } : {}
  },
)

export const extMcpService = {
  checkResponse: unaryMethod('/agentgateway.dev.ext_mcp.ExtMcp/CheckResponse', response, result),
}
