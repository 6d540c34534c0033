import { allItems } from '@toolplane/client'
import { limits, type RequestState, requestStates } from '@toolplane/model/schemaless'
import { type Command, Option } from 'commander'
import { type ClientFlags, connect, withClientFlags } from '../connection.ts'
import { Failure } from '../failure.ts'
import { printOutcome, printRequest, requestTable } from '../requests/show.ts'
import { confirmed } from '../terminal/confirm.ts'
import { examples } from '../terminal/help.ts'
import { print, printData, warn } from '../terminal/output.ts'
import { type WriteFlags, withWriteFlags, write } from '../writing.ts'

export const requests = (program: Command) =>
  withClientFlags(
    program
      .command('requests')
      .summary('list the requests that you made or may judge')
      .description('List the requests for access that you made or may judge, newest first, or show one.')
      .argument('[id]', 'only this one; an approver also sees what it would give')
      .addOption(new Option('--state <state>', 'only those in this state').choices(requestStates)),
  )
    .addHelpText('after', examples('requests --state pending'))
    .action(async (id: string | undefined, flags: ClientFlags & { state?: RequestState }) => {
      const { client } = await connect(flags)
      if (id !== undefined) {
        const one = await client.requests.get(id)
        return flags.output ? printData(one, flags.output) : printRequest(one)
      }
      const items = []
      for await (const one of allItems(client.requests.list, { state: flags.state, limit: limits.pageSize }))
        items.push(one)
      if (flags.output) return printData({ items }, flags.output)
      if (items.length > 0) return print(requestTable(items))
      const sort = flags.state ? `${flags.state} requests` : 'requests'
      warn(
        `There are no ${sort} that you made or may judge. With a role, \`history ROUTE\` shows everyone's.`,
      )
    })

const example = '0b6f1c0e-5d0a-4c57-9a52-3e0f6f1f7a11'

export const approve = (program: Command) =>
  withWriteFlags(
    program
      .command('approve')
      .summary("approve someone's request for access")
      .description(
        'Show what a request would give, and approve exactly that. It asks first; without a terminal it needs --yes.',
      )
      .argument('<id>', 'as `requests` lists it')
      .option('-y, --yes', 'do not ask'),
  )
    .addHelpText('after', examples(`approve ${example}`))
    .action(async (id: string, flags: WriteFlags & { yes?: boolean }) => {
      const { client } = await connect(flags)
      const read = await client.requests.get(id)
      if (read.plan) {
        if (!flags.output) printRequest(read)
        else if (!flags.yes) await printData(read, flags.output)
        if (!flags.yes && (flags.output || !(await confirmed('Approve?'))))
          throw new Failure('it was not approved; --yes approves it', 'changes')
      }
      // With no plan there is no version that it could have, and the API says why.
      const ifVersion = read.plan?.version ?? 'unread'
      const approved = await write(flags, ({ wait, timeout, reason }) =>
        client.requests.approve(id, { wait, timeout, reason, ifVersion }),
      )
      await printOutcome(approved, flags)
    })

const closingCommand = (verb: 'deny' | 'cancel', summary: string) => (program: Command) =>
  withClientFlags(
    program
      .command(verb)
      .description(summary)
      .argument('<id>', 'as `requests` lists it')
      .option('-m, --message <reason>', 'why, for the other side and the history'),
  )
    .addHelpText('after', examples(`${verb} ${example} -m "No longer needed"`))
    .action(async (id: string, flags: ClientFlags & { message?: string }) => {
      const { client } = await connect(flags)
      await printOutcome(await client.requests[verb](id, { reason: flags.message }), flags)
    })

export const deny = closingCommand('deny', "deny someone's request for access")
export const cancel = closingCommand('cancel', 'take back a pending request of your own')
