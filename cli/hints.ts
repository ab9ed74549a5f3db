import type { Offer, Verdict } from "../shared/model/report.ts";
import { flagsOfLocation } from "../shared/providers/registry.ts";
import type { View } from "../shared/report/view.ts";
import { commandOf } from "../shared/util/shell.ts";
import { formatNumber } from "../shared/util/text.ts";
import { shortDuration } from "../shared/util/time.ts";
import type { FileFlags } from "./files.ts";
import { locationsInFlags } from "./scope.ts";
import type { LiveFlags } from "./settings.ts";

/**
 * The actions to suggest, each with the verdict that it usually fixes. `fix` needs a filter, so if the audit had no
 * --where, the suggested command filters by the paired verdict.
 */
const USUAL: [Offer, Verdict][] = [
  ["protect", "at-risk"],
  ["delete", "leak"],
];

/** The `fix` commands that would act on what a table shows. */
export function fixHints({ findings, where }: View, flags: LiveFlags & FileFlags): string[] {
  const isLive = !(flags.clusterFile ?? flags.volumesFile ?? flags.snapshotsFile);
  // A dump's cluster is named after its file, so a filter by that name would not work in a live `fix`.
  if (!isLive && where?.some((condition) => condition.startsWith("cluster="))) return [];
  return USUAL.flatMap(([action, verdict]) => {
    const { length } = findings.filter((it) => it.actions.includes(action) && (where || it.verdict === verdict));
    const conditions = (where ?? [`verdict=${verdict}`]).flatMap((condition) => ["--where", condition]);
    // `--all-clusters` for a set of files says nothing about the one context that `fix` would read, so it is not
    // repeated.
    const scope = repeatScopeFlags({ ...flags, allClusters: isLive && flags.allClusters });
    const fix = commandOf(["pv-auditor", "fix", ...conditions, "--action", action, ...scope]);
    const what = isLive ? `${formatNumber(length)} of these` : "what a live audit finds, which may be more";
    return length > 0 ? `To ${action} ${what}, once you confirm the plan: ${fix}` : [];
  });
}

const repeatScopeFlags = (flags: LiveFlags): string[] => [
  ...(flags.kubeconfig ? ["--kubeconfig", flags.kubeconfig] : []),
  ...(flags.context ?? []).flatMap((context) => ["--context", context]),
  ...locationsInFlags(flags).flatMap(flagsOfLocation),
  ...(flags.cloud ? [] : ["--no-cloud"]),
  ...(flags.allClusters ? ["--all-clusters"] : []),
  ...(flags.minAge === undefined ? [] : ["--min-age", shortDuration(flags.minAge)]),
  ...(flags.prometheus ? ["--prometheus", flags.prometheus] : []),
  ...(flags.config ? ["--config", flags.config] : []),
];
