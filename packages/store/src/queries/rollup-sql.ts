import { methodClasses, notificationPrefix, usesGrant } from '@toolplane/model'
import { type SQL, sql } from 'drizzle-orm'
import { textOf } from './decision-names.ts'
import { timeOfRow } from './decision-rows.ts'

/** Among a use's groups: the bridge did not record them all. */
export const unknownGroups = ''

/** Above any real route or subject, and below what an index entry holds. */
const longestKeyBytes = sql.raw('2400')

const withoutUse = [...methodClasses].flatMap(([method, of]) => (usesGrant(of) ? [] : `'${method}'`))

const needsGrant = sql.raw(
  `method not like '${notificationPrefix}%' and method not in (${withoutUse.join(', ')})`,
)

/**
 * The decisions between two positions, as the rollups take them. A bridge without a lease records no groups, and
 * none records more than 50. `offset 0` has each name looked up once.
 */
export const callsBetween = (after: SQL, through: SQL): SQL => sql`(
  select time, route, caller, agent, tool, groups, allowed::int * calls as allowed, (not allowed)::int * calls as refused,
         lacks_lease or cardinality(groups) >= 50 as lacks_groups,
         allowed and ${needsGrant} as is_use
  from ((
    select time, ${textOf('route')} as route, ${textOf('caller')} as caller, ${textOf('agent')} as agent,
           ${textOf('tool')} as tool, ${textOf('method')} as method, ${textOf('verdict')} = 'allowed' as allowed,
           array(select json_array_elements_text(${textOf('groups')}::json)) as groups, lacks_lease, calls
    from (select to_timestamp(max(${timeOfRow}) / 1000.0) as time, revision is null as lacks_lease, count(*)::int as calls,
                 (select names from decision_patterns where id = pattern) as names
          from decisions_between(${after}, ${through}) group by pattern, day, ms / 60000, lacks_lease) as alike
    offset 0)
    union all
    select time, route, caller, agent, tool, method, allowed, groups, revision is null, 1
    from old_decisions where position > ${after} and position <= ${through}
  ) as named where allowed is not null) as calls`

/** Not yet rolled up. Readers add these in the same statement, so their answers are exact at once. */
const latest = callsBetween(
  sql`(select position from decision_rollup)`,
  sql`(select position from decision_head)`,
)

const usedGroups = sql`case when lacks_groups then array[''] else groups end as groups`
const isUse = sql`is_use and caller is not null and octet_length(route) <= ${longestKeyBytes}`

/** The rows that some calls add to each rollup. */
export const rollupsOf = (calls: SQL) => ({
  counts: sql`
    select scope, seconds, date_bin(make_interval(secs => seconds), minute, 'epoch') as start,
           sum(allowed)::bigint as allowed, sum(refused)::bigint as refused
    from (select route, date_bin('1 minute', time, 'epoch') as minute, sum(allowed) as allowed, sum(refused) as refused
          from ${calls} group by 1, 2) as verdicts,
         lateral (values (''), (nullif(split_part(route, '/', 1), '')), (nullif(route, split_part(route, '/', 1)))) as scopes(scope),
         (values (60), (3600)) as steps(seconds)
    where octet_length(scope) <= ${longestKeyBytes}
    group by 1, 2, 3`,
  uses: sql`
    select route, caller, ${usedGroups}, agent, tool, max(time) as last from ${calls}
    where ${isUse} group by 1, 2, 3, 4, 5`,
  agentUses: sql`
    select agent, caller, ${usedGroups}, max(time) as last from ${calls}
    where ${isUse} and octet_length(agent) <= ${longestKeyBytes} group by 1, 2, 3`,
  subjects: sql`
    select subject, date_bin('1 hour', max(time), 'epoch') as hour
    from (select caller, agent, groups, max(time) as time from ${calls} group by 1, 2, 3) as parties,
         unnest(array[caller, 'agent:' || agent] || array(select 'group' || coalesce(substring(caller from '^[a-z_]+(@[^:]+)'), '') || ':' || unnest(groups))) as subject
    where octet_length(subject) <= ${longestKeyBytes} group by 1`,
})

const { counts, uses, agentUses, subjects } = rollupsOf(latest)

/** Each rollup with the latest decisions. A key may come twice. */
export const current = {
  counts: sql`(select scope, seconds, start, allowed, refused from decision_counts union all ${counts}) as counts`,
  uses: sql`(select route, caller, groups, agent, tool, last from decision_uses union all ${uses}) as uses`,
  agentUses: sql`(select agent, caller, groups, last from decision_agent_uses union all ${agentUses}) as uses`,
  subjects: sql`(select subject, hour from decision_subjects union all ${subjects}) as subjects`,
}
