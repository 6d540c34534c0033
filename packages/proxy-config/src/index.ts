export * from './proxy-config.ts'
export * from './render-proxy-config.ts'
export * from './serialise.ts'
