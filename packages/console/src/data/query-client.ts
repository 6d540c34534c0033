import { MutationCache, QueryCache, QueryClient } from '@tanstack/react-query'
import { ApiError, ConnectionError } from '@toolplane/client'

/** Queries under this key are of the present, and are read again after each change. */
export const present = 'present'

export const identityKey = [present, 'identity']

/** The session may have ended, or its person be blocked. Asking who is signed in brings up the page that says so. */
function checkIdentity(error: Error): void {
  if (error instanceof ApiError && [401, 403].includes(error.status))
    void queryClient.invalidateQueries({ queryKey: identityKey }, { cancelRefetch: false })
}

export const queryClient: QueryClient = new QueryClient({
  queryCache: new QueryCache({
    onError: (error, { queryKey }) => queryKey !== identityKey && checkIdentity(error),
  }),
  mutationCache: new MutationCache({ onError: checkIdentity }),
  defaultOptions: {
    // The API may well be on this machine, whatever the browser thinks of the network.
    mutations: { networkMode: 'always' },
    queries: {
      networkMode: 'always',
      refetchOnWindowFocus: false,
      retry: (failures, error) => failures < 1 && error instanceof ConnectionError,
    },
  },
})
