import { execFile } from 'node:child_process'
import { readFile } from 'node:fs/promises'
import { join } from 'node:path'
import { promisify } from 'node:util'
import { temporaryDirectory } from './temporary-directory.ts'

const p256 = ['ec', '-pkeyopt', 'ec_paramgen_curve:P-256']

/** A new private CA, made with openssl. What it issues is valid for localhost. */
export async function createAuthority() {
  const cwd = await temporaryDirectory()
  async function create(name: string, key: string[], more: string[]) {
    const files = ['-out', `${name}.crt`, '-keyout', `${name}.key`]
    const args = ['req', '-x509', '-nodes', '-days', '2', '-subj', `/CN=${name}`, '-newkey', ...key]
    await promisify(execFile)('openssl', [...args, ...files, ...more], { cwd })
    const read = (ending: string) => readFile(join(cwd, name + ending), 'utf8')
    return { cert: await read('.crt'), key: await read('.key') }
  }
  return {
    ca: (await create('ca', p256, [])).cert,
    issue: (name: string, { key = p256, extensions = [] } = {}) =>
      create(name, key, [
        ...['-CA', 'ca.crt', '-CAkey', 'ca.key'],
        ...['basicConstraints=CA:FALSE', 'subjectAltName=DNS:localhost', ...extensions].flatMap((one) => [
          '-addext',
          one,
        ]),
      ]),
  }
}
