/** One way to be signed in. Tokens last as long as the tab. */
export interface Credentials {
  /** Empty when no one is signed in. */
  token(): Promise<string>
  /** Absent when there is no identity provider to go to. */
  signIn?(): Promise<void>
  signInAgain?(): Promise<void>
  idToken?(): Promise<string | undefined>
  signOut(): Promise<void>
  /** Why the sign-in that has just ended failed. */
  failure?: Error
}

export const tokenKey = 'toolplane.token'

export const keepToken = (token: string): void => sessionStorage.setItem(tokenKey, token)

/** Moves the token of `toolplane dev`'s link out of the address bar, and says whether there was one. */
export function takeLinkToken(): boolean {
  const token = new URLSearchParams(location.hash.slice(1)).get('token')
  if (token === null) return false
  history.replaceState(null, '', location.pathname + location.search)
  keepToken(token)
  return true
}
