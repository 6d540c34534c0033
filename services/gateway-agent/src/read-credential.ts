import { createPrivateKey, type KeyObject, type X509Certificate } from 'node:crypto'
import { limits, type RequiredFile } from '@toolplane/model'
import { readCertificates } from '@toolplane/model/certificates'
import { readInside, readToken, Unusable } from '@toolplane/service-kit/credential-files'

function certificatesIn(pem: string, file: string) {
  const certificates = readCertificates(pem)
  if (!certificates) throw new Unusable(`${file} holds no PEM certificate, or a damaged one`)
  return certificates
}

function keyIn(pem: string, file: string): KeyObject {
  try {
    return createPrivateKey(pem)
  } catch {
    throw new Unusable(`${file} holds no unencrypted PEM private key`)
  }
}

function proxySignsWith({ asymmetricKeyType: type, asymmetricKeyDetails: details = {} }: KeyObject): boolean {
  const { modulusLength = 0, namedCurve = '' } = details
  if (type === 'rsa') return modulusLength >= 2048 && modulusLength <= 8192
  return type === 'ed25519' || ['prime256v1', 'secp384r1'].includes(namedCurve)
}

// The version is the first field, and Node does not expose it.
const isVersion3 = ({ raw }: X509Certificate): boolean => raw.subarray(0, 16).includes('a003020102', 0, 'hex')

function clientCertificate(chain: ReturnType<typeof certificatesIn>, key: KeyObject): string {
  const [leaf] = chain
  if (!leaf.checkPrivateKey(key)) throw new Unusable('the key is not that of the first certificate')
  if (!proxySignsWith(key))
    throw new Unusable('the key must be RSA of 2048 to 8192 bits, P-256, P-384 or Ed25519')
  if (!isVersion3(leaf)) throw new Unusable('the certificate must be X.509 version 3')
  if (Date.parse(leaf.validTo) < Date.now()) throw new Unusable(`the certificate expired on ${leaf.validTo}`)
  return chain.join('') + key.export({ type: 'pkcs8', format: 'pem' })
}

/** Gives the text for the proxy, written anew: one file that the proxy cannot parse fails its whole config. */
export async function readCredential(directory: string, required: RequiredFile): Promise<string> {
  if ('pem' in required) return certificatesIn(required.pem, 'tls.ca').join('')
  if (required.type === 'token') return readToken(directory, required.file)
  const chain = certificatesIn(await readInside(directory, required.file, limits.pemBytes), required.file)
  if (required.type === 'ca') return chain.join('')
  return clientCertificate(
    chain,
    keyIn(await readInside(directory, required.keyFile, limits.pemBytes), required.keyFile),
  )
}
