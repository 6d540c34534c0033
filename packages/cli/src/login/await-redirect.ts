import { serveHttp } from '@toolplane/dev-env/serve-http'
import { Failure } from '../failure.ts'

const patienceMinutes = 10

/** Listens on loopback until the issuer sends the browser back with this state, and gives that address. */
export async function awaitRedirect(
  port: number,
  state: string,
  listening: (redirect: string) => void,
): Promise<URL> {
  // Cognito takes no other host over plain HTTP.
  const redirect = `http://localhost:${port}/callback`
  let arrive: (answer?: URL) => void
  const arrival = new Promise<URL | undefined>((resolve) => {
    arrive = resolve
  })
  const server = await serveHttp(({ url = '' }, response) => {
    const answer = new URL(redirect)
    answer.search = new URL(url, redirect).search
    // Any web page can send a request here, and must not end the sign-in.
    if (answer.searchParams.get('state') !== state) return response.writeHead(404).end()
    return response
      .writeHead(200, { 'content-type': 'text/plain', 'cache-control': 'no-store' })
      .end('You can close this page, and return to the terminal.', () => arrive(answer))
  }, port).catch(({ message }: Error) => {
    throw new Failure(`cannot listen for the browser: ${message}. Give --port, if the issuer allows another`)
  })
  const timer = setTimeout(() => arrive(), patienceMinutes * 60_000)
  try {
    listening(redirect)
    const answer = await arrival
    if (!answer) throw new Failure(`the sign-in was not completed in ${patienceMinutes} minutes`)
    return answer
  } finally {
    clearTimeout(timer)
    await server.stop()
  }
}
