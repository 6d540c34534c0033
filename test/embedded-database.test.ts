import { randomUUID } from 'node:crypto'
import { limitIdleTime, lockHead, migrate, openDatabase } from '@toolplane/store'
import { sql } from 'drizzle-orm'
import { expect, onTestFinished, test } from 'vitest'

// Letting the limit pass would hang the test's process, so the setting is read instead.
test('PGlite gets no limit on idle transactions', async () => {
  const { db, close } = await openDatabase({ DATABASE_URL: `pglite:memory://${randomUUID()}` })
  onTestFinished(close)
  await migrate({ db, close })
  for (const begin of [lockHead, limitIdleTime]) {
    const { rows } = await db.transaction(async (tx) => {
      await begin(tx)
      return tx.execute(sql`select current_setting('idle_in_transaction_session_timeout') as value`)
    })
    expect(rows).toEqual([{ value: '0' }])
  }
})
