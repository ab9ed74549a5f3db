/**
 * The rules of the `lint` command. The first four are also audit rules, but `lint` finds those problems in manifests
 * before they are applied.
 */
export const LINT_RULES = {
  "recycle-policy": "A PV that is wiped when its PVC is deleted",
  "misplaced-policy": "A reclaim policy written where Kubernetes ignores it",
  "policy-mismatch": "A PV with the reclaim policy Delete, although its StorageClass has Retain",
  "deleted-on-scale-down": "A one-replica StatefulSet whose data is destroyed if it is scaled to zero",
  "destroyed-on-uninstall": "A PVC whose data is destroyed if its Helm release is uninstalled",
  "partial-keep": "A PVC whose keep mark protects it against only some of its deploy tool's removals",
  "missing-class": "A PVC whose StorageClass exists neither in the manifests nor in the cluster",
  "outlives-workload": "PVCs that stay when their workload is deleted",
  "retained-on-node": "A reclaim policy of Retain that leaves unused data on a node's disk",
} as const;

export type LintRule = keyof typeof LINT_RULES;
export const LINT_RULE_NAMES = Object.keys(LINT_RULES) as LintRule[];
