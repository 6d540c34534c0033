import { createReadStream } from 'node:fs'
import { legacyHookDecode } from '@exodus/bytes/encoding-lite.js'
import { limits } from '@toolplane/model/schemaless'
import { getStreamAsBuffer, MaxBufferError } from 'get-stream'
import { Failure } from '../failure.ts'

export interface KeyFlags {
  keyEnv?: string
  keyFile?: string
  keyHeader?: string
  keyQuery?: string
}

/** Where a key is sent. With neither, it is the bearer. */
export interface KeyPlace {
  header?: string
  prefix?: string
  queryParameter?: string
}

const tooLong = () => new Failure(`the key is over ${limits.tokenBytes} bytes`)

// Neither the name nor the path is quoted back, in case the key itself was typed there.
async function readGiven({ keyEnv, keyFile }: KeyFlags): Promise<string> {
  if (keyFile === undefined) {
    const value = process.env[keyEnv ?? '']
    if (value === undefined) throw new Failure('--key-env takes the name of a variable that is set')
    return value
  }
  if (keyFile === '-' && process.stdin.isTTY)
    throw new Failure('pipe the key in, since a terminal would show it')
  const input = keyFile === '-' ? process.stdin : createReadStream(keyFile)
  const bytes = await getStreamAsBuffer(input, { maxBuffer: limits.tokenBytes }).catch((error) => {
    if (error instanceof MaxBufferError) throw tooLong()
    throw new Failure(`cannot read the file of --key-file (${error.code})`)
  })
  return legacyHookDecode(bytes)
}

export async function readApiKey(flags: KeyFlags, found?: string): Promise<string> {
  const given = found ?? (await readGiven(flags))
  if (given.length > limits.tokenBytes) throw tooLong()
  const key = given.trim()
  if (!/^[ -~]+$/.test(key)) throw new Failure('the key must be one line of printable ASCII')
  return key
}
