/** A failure that the user can put right. Its message says how, so it is shown without a stack. */
export class DevError extends Error {}
