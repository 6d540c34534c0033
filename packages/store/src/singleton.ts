import { Bus, type NatsSettings } from '@toolplane/events'
import { type Logger, type RunningService, type Term, whileLeading } from '@toolplane/service-kit'
import { type Database, openDatabase } from './database.ts'
import { leaseStore } from './queries/leases.ts'

export interface Leading {
  database: Database
  bus: Bus
  log: Logger
  term: Term
}

/** Starts a service of which one replica works while the others stand by. */
export async function startSingleton(
  name: string,
  settings: NatsSettings & { DATABASE_URL: string },
  log: Logger,
  lead: (leading: Leading) => RunningService,
): Promise<RunningService> {
  const database = await openDatabase(settings)
  const bus = new Bus(settings, log)
  const leadership = whileLeading({ leases: leaseStore(database), name, log }, (term) =>
    lead({ database, bus, log, term }),
  )
  return {
    unready: () => leadership.unready() ?? bus.unready(),
    async stop() {
      await leadership.stop()
      await Promise.all([bus.close(), database.close()])
    },
  }
}
