// The syncer's side. It is kept out of the index so that a bridge never loads the SDK.
export type { OpenFgaApi } from '@openfga/sdk'
export * from './authorization-model.ts'
export * from './claim-store.ts'
export * from './fenced-writer.ts'
export * from './store-client.ts'
