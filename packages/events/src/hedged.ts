const askAgainMs = 400

/**
 * For a request that does no harm twice. JetStream drops what it is asked during an election, so waiting
 * out the timeout would add to the outage. This asks again meanwhile, and takes the first outcome.
 */
export function hedged<Answer>(ask: () => Promise<Answer>): Promise<Answer> {
  let timer: NodeJS.Timeout
  return new Promise<Answer>((resolve, reject) => {
    const attempt = () => Promise.resolve().then(ask).then(resolve, reject)
    timer = setInterval(attempt, askAgainMs)
    void attempt()
  }).finally(() => clearInterval(timer))
}
