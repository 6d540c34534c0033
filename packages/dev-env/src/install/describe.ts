import { execFile } from 'node:child_process'
import { promisify } from 'node:util'

/** For a program that prints its version when given these arguments. */
export const printedBy =
  (args: string[], user?: { uid: number; gid: number }) =>
  async (path: string): Promise<string> => {
    const { stdout, stderr } = await promisify(execFile)(path, args, { ...user, timeout: 60_000 })
    return stdout + stderr
  }
