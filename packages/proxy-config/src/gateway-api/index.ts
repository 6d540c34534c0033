export * from './objects.ts'
export * from './render-gateway.ts'
export * from './render-route.ts'
export * from './render-toolsets.ts'
