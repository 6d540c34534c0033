import { type Implementation, ProtocolErrorCode } from '@modelcontextprotocol/server'
import type { Quota } from '../quota.ts'
import { type Fields, fieldsOf, json, objectText, stringOf } from './json-text.ts'

export const ownInfo: Implementation = { name: 'toolplane', version: '1' }

/** A JSON-RPC message. All but the method is JSON text. */
export interface Message {
  id?: string
  method?: string
  params?: string
  result?: string
  error?: string
}

export function messageOf(text: string): Message {
  const { id, method, params, result, error } = fieldsOf(text)
  return { id, method: stringOf(method), params, result, error }
}

export const messageText = ({ id, method, params, result, error }: Message): string =>
  objectText({ jsonrpc: '"2.0"', id, method: method && json(method), params, result, error })

/** An error for the client, with the HTTP status that it takes. */
export class RpcError extends Error {
  constructor(
    readonly code: number,
    message: string,
    readonly status = 200,
    readonly data?: unknown,
  ) {
    super(message)
  }

  static overLimit(what: string, { perCaller, overall }: Quota): RpcError {
    const message = `A replica holds at most ${perCaller} ${what} for one caller, and ${overall} in all. Try again shortly.`
    return new RpcError(ProtocolErrorCode.InternalError, message, 429)
  }

  get text(): string {
    return json({ code: this.code, message: this.message, data: this.data })
  }
}

export const invalidParams = (message: string): RpcError =>
  new RpcError(ProtocolErrorCode.InvalidParams, message)

export function requiredString(params: Fields, name: string): string {
  const value = stringOf(params[name])
  if (value === undefined) throw invalidParams(`${name} must be a string.`)
  return value
}

export const textContent = (text: string): string => json([{ type: 'text', text }])
