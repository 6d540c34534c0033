export type Id = string | number
export type Params = { _meta?: { progressToken?: Id }; [key: string]: unknown }

export type Answer =
  | { result: Record<string, unknown>; error?: never }
  | { result?: never; error: { code: number; message: string } }

/** A request, or without an id a notification. */
export interface Call {
  id?: Id
  method: string
  params?: Params
}

export const failure = (message: string, code = -32603): Answer => ({ error: { code, message } })

export const notOffered = (method: string): Answer => failure(`${method} is not available here`, -32601)
