/** What `lint` looks for. The first four are the audit's own rules, met before anything is applied. */
export const LINT_RULES = {
  "recycle-policy": "A volume that is wiped when its claim is deleted",
  "misplaced-policy": "A Retain that Kubernetes drops",
  "policy-mismatch": "A volume that says Delete in a class that says Retain",
  "deleted-on-scale-down": "A sole replica whose data a scale-down destroys",
  "destroyed-on-uninstall": "A release's claim whose data an uninstall destroys",
  "outlives-workload": "Claims that stay when their workload is deleted",
  "retained-on-node": "Retain on storage that fills a node's disk",
} as const;

export type LintRule = keyof typeof LINT_RULES;
export const LINT_RULE_NAMES = Object.keys(LINT_RULES) as LintRule[];
