// Both esbuild and vitest inline a file as text when it is imported with this suffix.
declare module '*?raw' {
  const text: string
  export default text
}
