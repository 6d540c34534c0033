import { Readable } from 'node:stream'
import { expect, test } from 'vitest'
import { frameMessage, readEvents } from '../src/index.ts'

async function read(chunks: Buffer[], mayHold?) {
  const seen = []
  for await (const { data } of readEvents(Readable.from(chunks), mayHold)) seen.push(data)
  return seen
}

test('events and comments are read wherever the stream is cut', async () => {
  const stream = Buffer.from(`\uFEFFdata: 1\n\n: alive\n\n${frameMessage('{\r\n"a":"😀"}')}`)
  expect(await read([...stream].map((byte) => Buffer.of(byte)))).toEqual(['1', '', '{"a":"😀"}'])
})

test('only an unfinished event needs room, and comments do not hide one', async () => {
  const repeated = (text: string) => Array(20).fill(Buffer.from(text))
  const mayHold = (bytes: number) => bytes < 100
  expect(await read(repeated('data: 1234\n\n'), mayHold)).toHaveLength(20)
  await expect(read(repeated('data: 1234\n:\n'), mayHold)).rejects.toThrow('no room')
})
