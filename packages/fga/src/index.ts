export * from './registers.ts'
export * from './settings.ts'
