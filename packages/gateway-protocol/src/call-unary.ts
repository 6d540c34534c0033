import type { Client, MethodDefinition } from '@grpc/grpc-js'

/** Calls a method of one of the service definitions, on a plain `new Client(address, credentials)`. */
export const callUnary = <Request, Response>(
  client: Client,
  { path, requestSerialize, responseDeserialize }: MethodDefinition<Request, Response>,
  request: Request,
  timeoutMs: number,
): Promise<Response> =>
  new Promise((resolve, reject) => {
    const options = { deadline: Date.now() + timeoutMs }
    client.makeUnaryRequest(
      path,
      requestSerialize,
      responseDeserialize,
      request,
      options,
      (error, response) => (error ? reject(error) : resolve(response as Response)),
    )
  })
