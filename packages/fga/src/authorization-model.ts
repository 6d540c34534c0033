import type { AuthorizationModel, WriteAuthorizationModelRequest } from '@openfga/sdk'
import { transformer } from '@openfga/syntax-transformer'
import source from './model.fga?raw'
import { registerType } from './registers.ts'

export const expiryCondition = 'until'

export const authorizationModel = (): WriteAuthorizationModelRequest =>
  transformer.transformDSLToJSONObject(source)

export const isToolplaneModel = (model: AuthorizationModel): boolean =>
  model.type_definitions.some(({ type }) => type === registerType)

/** Compared as text, since the server adds empty fields to the JSON that it was given. */
export const isCurrentModel = (model: AuthorizationModel): boolean =>
  transformer.transformJSONToDSL(model) === transformer.transformJSONToDSL(authorizationModel())
