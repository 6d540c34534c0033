import { QueryCache, QueryClient } from '@tanstack/react-query'
import { ApiError, ConnectionError } from '@toolplane/client'

/** Queries under this key are of the present, and are read again after each change. */
export const present = 'present'

export const identityKey = [present, 'identity']

export const queryClient: QueryClient = new QueryClient({
  queryCache: new QueryCache({
    onError(error, { queryKey }) {
      // The session has ended, and asking who is signed in brings up the sign-in page.
      if (error instanceof ApiError && error.status === 401 && queryKey !== identityKey)
        void queryClient.invalidateQueries({ queryKey: identityKey }, { cancelRefetch: false })
    },
  }),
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
