/** A busy machine must not turn a decision into a refusal, and no test asks twice. */
export const longDeadlines = {
  TOOLPLANE_DECISION_DEADLINE_SECONDS: '25',
  TOOLPLANE_BRIDGE_TIMEOUT_SECONDS: '30',
  TOOLPLANE_TOOLSET_LIST_DEADLINE_SECONDS: '25',
}
