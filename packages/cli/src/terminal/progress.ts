/** Shows a spinner on a terminal while the work runs, and nothing in a pipe or a log. */
export async function withProgress<Result>(text: string, work: () => Promise<Result>): Promise<Result> {
  if (!process.stderr.isTTY || process.env.TERM === 'dumb') return work()
  const { default: createSpinner } = await import('yocto-spinner')
  const spinner = createSpinner({ text }).start()
  try {
    return await work()
  } finally {
    spinner.stop()
  }
}
