/** On a `tools/list`, has the bridge hold its answer until the catalog has taken the upstream's list. */
export const refreshHeader = 'x-toolplane-refresh'
