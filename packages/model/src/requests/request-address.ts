/** Whether a grant of the tool to the caller would lift a refusal for this reason. */
export const isCuredByRequest = (reason: string): boolean =>
  ['no_route_grant', 'no_tool_grant', 'argument_not_allowed'].includes(reason)

/** The console's form for a request, filled in. It holds no secret, and opening it asks for nothing. */
export function requestAddress(consoleUrl: string, route: string, tools: string[] = []): string {
  const query = new URLSearchParams(tools.map((tool): [string, string] => ['tool', tool])).toString()
  return `${consoleUrl}/request/${route}${query && `?${query}`}`
}

/** Starts the nonce of each sign-in to the console, and of none by the command. */
export const consoleNoncePrefix = 'toolplane-console.'
