import { X509Certificate } from 'node:crypto'

/** The certificates in some PEM text, in order. Nothing if it has none, or one that is damaged. */
export function readCertificates(pem: string): [X509Certificate, ...X509Certificate[]] | undefined {
  try {
    const blocks = pem.match(/-----BEGIN CERTIFICATE-----[^-]*(-----END CERTIFICATE-----)?/g) ?? []
    const [first, ...rest] = blocks.map((block) => new X509Certificate(block))
    return first && [first, ...rest]
  } catch {
    return undefined
  }
}
