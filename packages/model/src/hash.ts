import { hash } from 'node:crypto'

/** 128 bits of SHA-256, as hex: short enough for a name, too long to collide on purpose. */
export const shortHash = (text: string): string => hash('sha256', text).slice(0, 32)
