import { readFile, writeFile } from 'node:fs/promises'
import { deserialize, serialize } from 'node:v8'
import { asking, type Question } from './check-requests.ts'
import { connectGrpc } from './grpc-driver.ts'
import { paced } from './timing.ts'

export interface PacedJob {
  address: string
  questions: Question[]
  seconds: number
  perSecond: number
}

const warmingSeconds = 3

/** Replaces the job in a file with its latencies. */
export async function callAtPace(file: string): Promise<void> {
  const { address, questions, seconds, perSecond }: PacedJob = deserialize(await readFile(file))
  const driver = connectGrpc(address)
  const ask = asking(driver, questions)
  await paced(warmingSeconds, perSecond, ask)
  await writeFile(file, serialize(await paced(seconds, perSecond, ask)))
  driver.close()
}
