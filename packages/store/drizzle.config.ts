import { defineConfig } from 'drizzle-kit'

// Run from the repository's root: npx drizzle-kit generate --config packages/store/drizzle.config.ts
export default defineConfig({
  dialect: 'postgresql',
  schema: './packages/store/src/schema/*.ts',
  out: './migrations',
})
