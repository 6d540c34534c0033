import { errors } from 'jose'

const faults: Record<string, string> = {
  [errors.JWTExpired.code]: 'has expired; sign in again, or get a new one',
  [errors.JWSSignatureVerificationFailed.code]: "has a signature that is not its issuer's",
  [errors.JWKSNoMatchingKey.code]: 'is signed with a key that its issuer does not publish',
  [errors.JWKSMultipleMatchingKeys.code]: "does not say which of its issuer's keys signed it",
  [errors.JOSEAlgNotAllowed.code]: 'is signed in a way that the API does not accept',
  [errors.JOSENotSupported.code]: 'is signed in a way that the API does not accept',
}

/** Why jose refused a token, in words that follow "the token". */
export function tokenFault(error: errors.JOSEError): string {
  if (!(error instanceof errors.JWTClaimValidationFailed))
    return faults[error.code] ?? 'is not a well-formed JWT; see that it was copied whole'
  const { claim, reason } = error
  if (reason === 'missing') return `lacks the claim ${claim}`
  if (claim === 'nbf' && reason === 'check_failed')
    return "is not valid yet; see that the API's clock and its issuer's agree"
  return `has a wrong value in the claim ${claim}`
}
