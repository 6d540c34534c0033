// The words in which the bridge, a Toolset and `explain` ask a person to link their account.

export const linkRemedy = (route: string, url?: string): string =>
  url
    ? `Open ${url} in a browser to link it, and try again.`
    : `Run "toolplane link ${route}", and try again.`

/** Its name among a result's `inputRequests`. */
export const linkInputKey = 'toolplane-link'

/** The parameters of a URL elicitation. */
export const linkElicitation = (route: string, url: string) => ({
  mode: 'url',
  url,
  message: `Link your own account to use the tools of ${route}.`,
})
