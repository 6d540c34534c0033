import protobuf from 'protobufjs'

/** A google.protobuf.Struct. As in JSON, a property that is `undefined` is left out. */
export type Struct = Record<string, unknown>

// Each is a field's number and wire type.
const entryTag = 10
const keyTag = 10
const valueTag = 18
const tags = { null: 8, number: 17, string: 26, boolean: 32, struct: 42, list: 50 } as const

function writeValue(writer: protobuf.Writer, value: unknown): protobuf.Writer {
  if (typeof value === 'string') return writer.uint32(tags.string).string(value)
  if (typeof value === 'number') return writer.uint32(tags.number).double(value)
  if (typeof value === 'boolean') return writer.uint32(tags.boolean).bool(value)
  if (typeof value !== 'object' || value === null) return writer.uint32(tags.null).int32(0)
  if (!Array.isArray(value)) return writeStruct(writer.uint32(tags.struct).fork(), value).ldelim()
  writer.uint32(tags.list).fork()
  for (const item of value) writeValue(writer.uint32(entryTag).fork(), item).ldelim()
  return writer.ldelim()
}

function writeStruct(writer: protobuf.Writer, struct: object): protobuf.Writer {
  for (const [key, value] of Object.entries(struct)) {
    if (value === undefined) continue
    writer.uint32(entryTag).fork().uint32(keyTag).string(key)
    writeValue(writer.uint32(valueTag).fork(), value).ldelim().ldelim()
  }
  return writer
}

const endOf = (reader: protobuf.Reader): number => reader.uint32() + reader.pos

function readValue(reader: protobuf.Reader, end: number): unknown {
  let value: unknown = null
  while (reader.pos < end) {
    const tag = reader.uint32()
    if (tag === tags.string) value = reader.string()
    else if (tag === tags.number) value = reader.double()
    else if (tag === tags.boolean) value = reader.bool()
    else if (tag === tags.struct) value = readStruct(reader, endOf(reader))
    else if (tag === tags.list) value = readEntries(reader, endOf(reader), readValue)
    else reader.skipType(tag & 7)
  }
  return value
}

function readField(reader: protobuf.Reader, end: number): [string, unknown] {
  const field: [string, unknown] = ['', null]
  while (reader.pos < end) {
    const tag = reader.uint32()
    if (tag === keyTag) field[0] = reader.string()
    else if (tag === valueTag) field[1] = readValue(reader, endOf(reader))
    else reader.skipType(tag & 7)
  }
  return field
}

function readEntries<Entry>(
  reader: protobuf.Reader,
  end: number,
  read: (reader: protobuf.Reader, end: number) => Entry,
): Entry[] {
  const entries: Entry[] = []
  while (reader.pos < end) {
    const tag = reader.uint32()
    if (tag === entryTag) entries.push(read(reader, endOf(reader)))
    else reader.skipType(tag & 7)
  }
  if (reader.pos > end || end > reader.len) throw new RangeError('a Struct is cut short')
  return entries
}

// fromEntries defines its keys, so `__proto__` is a key like any other.
const readStruct = (reader: protobuf.Reader, end: number): Struct =>
  Object.fromEntries(readEntries(reader, end, readField))

export const encodeStruct = (struct: object): Uint8Array =>
  writeStruct(protobuf.Writer.create(), struct).finish()

export const decodeStruct = (bytes: Uint8Array): Struct =>
  readStruct(protobuf.Reader.create(bytes), bytes.length)
