export * from './dev-directory.ts'
export * from './start-dev.ts'
