import { type Surroundings, Unusable } from './listed-server.ts'
import { namesKey } from './mask-keys.ts'

/** Something that a client would ask its user for. */
export interface Input {
  id: string
  default?: string
  password?: boolean
}

export interface Expanded {
  value: string
  /** With `${NAME}` in place of what came from the environment. */
  shown: string
}

/** The variable that gives an input its value. */
export const inputVariable = (id: string): string => `INPUT_${id.replace(/\W/g, '_').toUpperCase()}`

/** `${NAME}`, `${NAME:-default}` and VS Code's `${kind:name}`. Anything else is text, as in a script. */
const reference = /\$\{([A-Za-z_]\w*|\/)(?::-([^{}]*)|:([^{}]+))?\}/g

/** Expands one server's variables, and remembers which it read, which it lacked, and which values are keys. */
export function variablesOf({ environment, workspace }: Surroundings, inputs: Input[]) {
  const [reads, missing, keys] = [new Set<string>(), new Set<string>(), new Set<string>()]
  const predefined = new Map(
    Object.entries({
      workspaceFolder: workspace,
      workspaceFolderBasename: workspace.split('/').at(-1),
      CLAUDE_PROJECT_DIR: workspace,
      userHome: environment.HOME,
      pathSeparator: '/',
      '/': '/',
    }),
  )

  function fromEnvironment(name: string, fallback?: string, isKey = namesKey(name)): Expanded {
    const given = (Object.hasOwn(environment, name) && environment[name]) || undefined
    const value = given ?? fallback ?? `\${${name}}`
    if (given !== undefined) reads.add(name)
    else if (fallback === undefined) missing.add(name)
    if (isKey && value) keys.add(value)
    return { value, shown: given === undefined && !isKey ? value : `\${${name}}` }
  }

  function lookUp(own: Map<string, Expanded>, name: string, fallback?: string, argument?: string): Expanded {
    if (argument === undefined) {
      const known = predefined.get(name)
      if (known !== undefined) return { value: known, shown: known }
      const given = own.get(name)
      if (!given?.value) return fromEnvironment(name, fallback)
      if (!namesKey(name)) return given
      keys.add(given.value)
      return { value: given.value, shown: `\${${name}}` }
    }
    if (name === 'env') return fromEnvironment(argument)
    if (name !== 'input')
      throw new Unusable(`only its client can resolve \${${name}:…}; put the value in its place`)
    const input = inputs.find(({ id }) => id === argument)
    return fromEnvironment(inputVariable(argument), input?.default, input?.password || namesKey(argument))
  }

  /** `own` is the server's `env`, from which mcp-remote and shells fill their arguments. */
  function expand(text: string, own = new Map<string, Expanded>()): Expanded {
    const fill = (form: keyof Expanded) =>
      text.replace(reference, (_, name, fallback, argument) => lookUp(own, name, fallback, argument)[form])
    return { value: fill('value'), shown: fill('shown') }
  }

  return { expand, reads, missing, holdsKey: (text: string) => [...keys].some((key) => text.includes(key)) }
}

export type Variables = ReturnType<typeof variablesOf>
