import { describeScope, type GrantScope, grantTermsOf } from '@toolplane/model/schemaless'
import { upperFirst } from 'es-toolkit'
import { Names } from '../ui/text.tsx'

/** What a grant gives. */
export const Scope = ({ scope }: { scope: GrantScope }) =>
  scope.tools && !grantTermsOf(scope) ? <Names names={scope.tools} /> : upperFirst(describeScope(scope))
