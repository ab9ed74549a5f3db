import { hasEnded } from "../../shared/actions/action.ts";
import { namesOf, objectsOf, planOf, subjectOf } from "../../shared/actions/plan.ts";
import type { Examination, Examined } from "../../shared/audit/audit.ts";
import { claimPathOf } from "../../shared/audit/join/chain.ts";
import { matches } from "../../shared/history/filter.ts";
import { withLastUse } from "../../shared/inventory/monitoring/read.ts";
import { clusterUid } from "../../shared/kubernetes/objects/storage.ts";
import { DEFAULT_RETENTION_MS } from "../../shared/model/options.ts";
import type { Offer } from "../../shared/model/report.ts";
import { whyNotOffered } from "../../shared/model/withheld.ts";
import { examine } from "../../shared/providers/registry.ts";
import { isCalled } from "../../shared/report/text.ts";
import { InputError } from "../../shared/util/errors.ts";
import { formatList } from "../../shared/util/lists.ts";
import { plural } from "../../shared/util/text.ts";
import { type ActFlags, carryOut, dropOvertaken, newReceipt, scopeId, withReceipts } from "../acting.ts";
import { serversOf } from "../clusters.ts";
import { readLive } from "../live.ts";
import { complain, EXIT, say } from "../output.ts";
import type { Receipt } from "../receipts.ts";
import { conditionsOf, type FilterFlags, type LiveFlags, settingsOf } from "../settings.ts";

interface FixFlags extends LiveFlags, ActFlags, FilterFlags {
  action: Offer;
  receipts: string;
  reason?: string;
  until?: string;
}

export async function fixCommand(given: string[], flags: FixFlags): Promise<void> {
  const { action: kind, reason, until } = flags;
  const [namespace, another] = given.length > 0 ? (flags.namespace ?? []) : [];
  if (another) throw new InputError("when you name findings, give -n only once.");
  // As in kubectl, `fix data -n shop` means the PVC `data` in the namespace `shop`.
  const names = given.map((name) => (namespace && !name.includes("/") ? `${namespace}/${name}` : name));
  const where = flags.where || (flags.namespace && !namespace) ? conditionsOf(flags) : undefined;
  if ((reason ?? until) !== undefined && kind !== "keep")
    throw new InputError("--reason and --until are for --action keep.");
  if (names.length > 0 === Boolean(where))
    throw new InputError("either name the findings to fix or choose them with --where, but not both.");
  const settings = await settingsOf(flags);
  const { inventory: read, failures, prices, scope, connections } = await readLive(flags, settings);
  const inventory = await withLastUse(read, connections, Date.now());
  const examination = examine(inventory, { ...settings.options, prices, asOf: new Date() });
  const { examined } = examination;
  const local = { scope, settings };
  const servers = serversOf(scope.contexts);
  const identified = inventory.clusters.map(({ name, namespaces }) => [name, clusterUid(namespaces)]);
  const clusters = Object.fromEntries(identified.filter(([, uid]) => uid));
  for (const failure of failures) complain(failure);

  await withReceipts(flags.receipts, flags, async (receipts) => {
    const unfinished = receipts.all.filter((receipt) => !hasEnded(receipt) && receipt.plan.kind === kind);
    // An interrupted action may already have changed the storage, so a fresh audit may no longer report the original
    // finding. So the user's names or filter are matched against the saved receipts too.
    const isAskedFor = (receipt: Receipt): boolean => {
      const isSameScope = scopeId(receipt.local) === scopeId(local);
      if (where) return isSameScope && receipt.selectedBy === String(where);
      return (
        names.includes(receipt.plan.findingId) ||
        (isSameScope && namesOf(receipt.plan).some((name) => names.includes(name)))
      );
    };
    const interrupted = await dropOvertaken(unfinished.filter(isAskedFor), receipts, flags);
    const resumed = new Set(interrupted.flatMap(({ plan }) => namesOf(plan)));
    const chosen = where
      ? examined.filter(({ finding }) => finding.actions.includes(kind) && matches(finding, where))
      : resolveFindings(
          [...new Set(names)].filter((name) => !resumed.has(name)),
          examination,
          kind,
        );
    if (!chosen) {
      process.exitCode = EXIT.matchedOrStopped;
      return say("Nothing was changed.");
    }

    // Plan only one action for each piece of storage, even if a PV has two findings, or an interrupted action that is
    // being resumed already covers it.
    const taken = new Set(interrupted.flatMap(({ plan }) => objectsOf(plan)));
    const unfinishedOn = new Map(unfinished.flatMap((receipt) => objectsOf(receipt.plan).map((key) => [key, receipt])));
    const fresh: Receipt[] = [];
    for (const entry of chosen) {
      const isConfirmed = flags.confirm?.includes(entry.chain.volume?.name ?? "");
      const plan = planOf(subjectOf(scopeId(local), entry, isConfirmed ? undefined : DEFAULT_RETENTION_MS), kind, {
        reason,
        until,
      });
      if (objectsOf(plan).some((key) => taken.has(key))) continue;
      if (plan.target.volume) taken.add(plan.target.volume.uid);
      // If an interrupted delete holds the lock on this PV, resume that delete, even if it was started with other
      // flags. A new delete would only find the PV locked, and stop.
      const begun = kind === "delete" ? unfinishedOn.get(objectsOf(plan)[0] ?? "") : undefined;
      if (begun && !hasEnded(begun)) interrupted.push(begun);
      else fresh.push({ ...newReceipt(plan, { local, servers }, { clusters }), selectedBy: where && String(where) });
    }
    for (const receipt of interrupted)
      receipt.local.settings.timeoutMs = settings.timeoutMs ?? receipt.local.settings.timeoutMs;
    if (interrupted.length > 0)
      say(`Resuming ${plural(interrupted.length, "interrupted action")} from ${flags.receipts}.`);
    if (interrupted.length + fresh.length === 0) return say(`No matching finding offers the action ${kind}.`);
    await carryOut([...interrupted, ...fresh], receipts, { ...flags, context: undefined });
  });
}

/**
 * Returns the finding for each name that the user gave. If any name does not lead to one finding that offers the
 * action, prints the reasons and returns undefined.
 */
function resolveFindings(names: readonly string[], examination: Examination, kind: Offer): Examined[] | undefined {
  const results = names.map((name) => resolveFinding(name, examination, kind));
  const refusals = results.filter((result) => typeof result === "string");
  for (const refusal of refusals) complain(refusal);
  return refusals.length > 0 ? undefined : results.filter((result) => typeof result !== "string");
}

/**
 * Returns the finding with this name. Returns an error message instead if no finding has the name, if the finding does
 * not offer the action, or if the name is ambiguous.
 */
function resolveFinding(name: string, { examined, tooYoung, chains }: Examination, kind: Offer): Examined | string {
  const called = examined.filter(({ finding }) => isCalled(finding, name));
  const offering = called.filter(({ finding }) => finding.actions.includes(kind));
  // To detect an ambiguous name, look at all storage and not only at findings. The user may mean a PVC or PV of the
  // same name that is in use and has no finding.
  const namesakes = chains.filter(
    (chain) => !chain.deletedClaim && (claimPathOf(chain) === name || chain.volume?.name === name),
  );
  if (namesakes.length > 1) {
    const choices = namesakes.map((chain) => {
      const finding = called.find((entry) => entry.chain === chain)?.finding;
      const standing = finding ? `${finding.verdict}, id ${finding.id}` : "no finding";
      return `${chain.volume ? `PV ${chain.volume.name}` : "the PVC"} in ${chain.clusterIndex?.name} (${standing})`;
    });
    return `${name} could mean ${formatList(choices)}. Give the id of the finding that you mean.`;
  }
  const [first] = called;
  if (!first && tooYoung.some(({ finding }) => isCalled(finding, name)))
    return `${name} changed too recently to be judged. Wait, or pass a shorter --min-age.`;
  if (!first)
    return (
      `a fresh audit has no finding ${name}. The storage may be fixed or in use again. ` +
      "Check that you passed the same flags as for the audit that reported it."
    );
  const { finding } = first;
  return (
    offering[0] ??
    `${name} does not offer the action ${kind}. Its verdict is ${finding.verdict}. ${whyNotOffered(finding, kind)}`
  );
}
