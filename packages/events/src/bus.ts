import { once } from 'node:events'
import { type JetStreamClient, type JetStreamManager, jetstream, jetstreamManager } from '@nats-io/jetstream'
import { connect, type Msg, type NatsConnection, type Subscription } from '@nats-io/transport-node'
import { type Logger, setting, startWorker } from '@toolplane/service-kit'
import { z } from 'zod'

export const natsSettings = {
  NATS_URL: setting.list.describe('NATS servers with JetStream, separated by commas. `tls://` demands TLS.'),
  NATS_USER: z.string().optional().describe('The NATS user of this service.'),
  NATS_PASSWORD: z.string().optional().describe("That user's password."),
  NATS_CA_FILE: z.string().optional().describe('A private CA for NATS.'),
  NATS_REPLICAS: setting.count.min(1).prefault('1').describe('Copies of each stream: 3 on a NATS cluster.'),
}

export type NatsSettings = z.output<z.ZodObject<typeof natsSettings>>

/** A subject with the shape of its messages, and of their replies where there are any. */
export interface Channel<Message, Reply = void> {
  subject: string
  schema: z.ZodType<Message>
  reply?: z.ZodType<Reply>
}

/** NATS for one service. It connects in the background and for ever, so subscriptions may come first. */
export class Bus {
  readonly replicas: number
  readonly #log: Logger
  readonly #connector
  readonly #subscribers = new Set<(connection: NatsConnection) => void>()
  readonly #onConnect = new Set<() => void>()
  #connection?: NatsConnection
  #connected = false

  constructor(settings: NatsSettings, log: Logger) {
    this.replicas = settings.NATS_REPLICAS
    this.#log = log
    // The client reconnects by itself, but gives up for good on some errors, such as refused credentials.
    this.#connector = startWorker({ task: 'connect to NATS', log, everyMs: 1000 }, async () => {
      if (this.#connection?.isClosed() === false) return
      this.#connected = false
      const [first = ''] = settings.NATS_URL
      const url = URL.canParse(first) ? new URL(first) : undefined
      const connection = await connect({
        servers: settings.NATS_URL.map((server) => server.replace(/\/\/.*@/, '//')),
        user: settings.NATS_USER ?? (decodeURIComponent(url?.username ?? '') || undefined),
        pass: settings.NATS_PASSWORD ?? (decodeURIComponent(url?.password ?? '') || undefined),
        tls:
          settings.NATS_CA_FILE || url?.protocol === 'tls:' ? { caFile: settings.NATS_CA_FILE } : undefined,
        timeout: 2000,
        maxReconnectAttempts: -1,
        reconnectTimeWait: 250,
        // A silent connection is given up within four seconds, about when a bridge's lease runs out.
        pingInterval: 1000,
        maxPingOut: 3,
        noAsyncTraces: true,
      })
      this.#connection = connection
      for (const subscribe of this.#subscribers) subscribe(connection)
      void this.#follow(connection)
    })
  }

  unready = (): string | undefined => (this.#connected ? undefined : 'cannot reach NATS')

  /** Throws while there is none. */
  get connection(): NatsConnection {
    if (!this.#connection || !this.#connected) throw new Error('not connected to NATS')
    return this.#connection
  }

  get jetstream(): JetStreamClient {
    return jetstream(this.connection, { timeout: 2000 })
  }

  manager(): Promise<JetStreamManager> {
    return jetstreamManager(this.connection, { checkAPI: false, timeout: 2000 })
  }

  /** Calls back after each connection and reconnection, when messages may have been missed. */
  onConnect(listener: () => void): () => void {
    this.#onConnect.add(listener)
    return () => this.#onConnect.delete(listener)
  }

  /** At most once: without a connection the message is dropped. */
  publish<Message>(channel: Channel<Message>, message: Message): void {
    if (this.#connected && !this.#connection?.isClosed())
      this.connection.publish(channel.subject, JSON.stringify(message))
  }

  async request<Message, Reply>(
    channel: Channel<Message, Reply>,
    message: Message,
    timeout: number,
  ): Promise<Reply> {
    const answer = await this.connection.request(channel.subject, JSON.stringify(message), { timeout })
    return (channel.reply ? channel.reply.parse(answer.json()) : undefined) as Reply
  }

  /** Subscribers that share a `queue` share the messages. A handler that gives nothing sends no reply. */
  subscribe<Message, Reply>(
    channel: Channel<Message, Reply>,
    handle: (message: Message) => Reply | undefined | Promise<Reply | undefined>,
    queue?: string,
  ): () => void {
    let subscription: Subscription | undefined
    const receive = async (failure: Error | null, message: Msg) => {
      try {
        if (failure) throw failure
        const reply = await handle(channel.schema.parse(message.json()))
        if (reply !== undefined && channel.reply) message.respond(JSON.stringify(reply))
      } catch (err) {
        this.#log.warn({ err, subject: channel.subject }, 'could not handle a message')
      }
    }
    const subscribe = (connection: NatsConnection) => {
      const callback = (failure: Error | null, message: Msg) => void receive(failure, message)
      subscription = connection.subscribe(channel.subject, { queue, callback })
    }
    this.#subscribers.add(subscribe)
    if (this.#connection?.isClosed() === false) subscribe(this.#connection)
    return () => {
      this.#subscribers.delete(subscribe)
      subscription?.unsubscribe()
    }
  }

  async close(): Promise<void> {
    await this.#connector.stop()
    if (this.#connected) {
      // Lets last words out, without hanging on a server that has gone quiet.
      await Promise.race([this.connection.flush().catch(() => {}), once(AbortSignal.timeout(500), 'abort')])
    }
    this.#connected = false
    await this.#connection?.close()
  }

  async #follow(connection: NatsConnection): Promise<void> {
    const connected = () => {
      this.#connected = true
      for (const listener of this.#onConnect) listener()
    }
    connected()
    for await (const { type } of connection.status()) {
      if (type === 'reconnect') connected()
      else if (type === 'disconnect' || type === 'close') this.#connected = false
    }
  }
}
