// Installs what the tests need before they start, so that no test's time limit covers a first build.
import { DevError } from '@toolplane/dev-env/dev-error'
import { findProgram } from '@toolplane/dev-env/install/find-program'
import { actionlintProgram } from '@toolplane/dev-env/programs/actionlint'
import { composeProgram, helmProgram } from '@toolplane/dev-env/programs/helm'
import { javaProgram, keycloakProgram } from '@toolplane/dev-env/programs/keycloak'
import { kubernetesPrograms } from '@toolplane/dev-env/programs/kubernetes'
import { natsProgram } from '@toolplane/dev-env/programs/nats'
import { newerNodeProgram } from '@toolplane/dev-env/programs/node'
import { openFgaProgram } from '@toolplane/dev-env/programs/openfga'
import { postgresProgram } from '@toolplane/dev-env/programs/postgres'
import { promtoolProgram } from '@toolplane/dev-env/programs/promtool'
import { rotelProgram } from '@toolplane/dev-env/programs/rotel'
import { lacking, packageSets } from '../test/interop/install.ts'
import { isInCheckout, releasedProgram, releases } from '../test/support/releases.ts'

for (const program of [
  ...kubernetesPrograms,
  helmProgram,
  composeProgram,
  promtoolProgram,
  actionlintProgram,
  postgresProgram,
  natsProgram,
  openFgaProgram,
  newerNodeProgram,
  javaProgram,
  keycloakProgram,
  ...releases.filter(isInCheckout).map(releasedProgram),
  ...(lacking ? [] : [rotelProgram, ...Object.values(packageSets)]),
]) {
  await findProgram(program, { onProgress: console.error }).catch((error) => {
    console.error(error instanceof DevError ? error.message : error)
    process.exit(1)
  })
}
