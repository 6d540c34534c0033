/** The one request that opens a stream by POST. */
export const listenMethod = 'subscriptions/listen'

/** On the answer to a relayed request: what the bridge wants back, to decide on that stream again. */
export const streamTicketHeader = 'x-toolplane-stream'

/**
 * The response hook takes this method, which no client can send, for the question whether a stream may go on. Its
 * `result` is the next message's method, if there is one, and the answer `mutated` leaves that message out.
 */
export const streamCheckMethod = 'toolplane/stream'

/** In that question's metadata: the resource that the next message is about. */
export const streamResourceKey = 'resource'

/** The proxy accepts a token for this long after it has expired. */
export const tokenLeewaySeconds = 60
