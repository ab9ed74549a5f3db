import { searchTermsOf } from "../actions/plan.ts";
import type { Config } from "../config/schema.ts";
import { scopesOf } from "../config/scopes.ts";
import { type FindingRecord, isSnoozed } from "../history/record.ts";
import { isCalled, titleWithCluster } from "../report/text.ts";
import type { Store } from "./store.ts";

/**
 * Ends a finding's snooze at once, and records that in the audit trail. Returns false if the finding is not snoozed.
 */
export async function unsnooze(
  { subject, key }: Pick<FindingRecord, "subject" | "key">,
  by: string,
  store: Store,
  now: number,
): Promise<boolean> {
  if (!isSnoozed(await store.findings.silence(subject.scope, key), now)) return false;
  await store.findings.addSilence(subject.scope, { key, by, at: now, until: now });
  await store.trail.note(by, now, `Ended the snooze of ${subject.title}`, { names: searchTermsOf(subject) });
  return true;
}

export interface Unsnoozed {
  titles: string[];
  /** The requested names that did not match any snoozed finding. */
  unmatched: string[];
}

/** Ends the snooze of each finding whose id, PVC, PV or disk matches one of `names`. */
export async function unsnoozeNamed(
  names: readonly string[],
  by: string,
  { config, store, now }: { config: Config; store: Store; now(): number },
): Promise<Unsnoozed> {
  const titles: string[] = [];
  const unmatched = new Set(names);
  for (const { id: scope } of scopesOf(config))
    for (const silence of (await store.findings.silencesInScope(scope)).values()) {
      const record = isSnoozed(silence, now()) ? await store.findings.get(scope, silence.key) : undefined;
      const matches = names.filter((name) => record && isCalled(record.finding, name));
      if (!record || matches.length === 0) continue;
      await unsnooze(record, by, store, now());
      titles.push(titleWithCluster(record.finding));
      for (const name of matches) unmatched.delete(name);
    }
  return { titles, unmatched: [...unmatched] };
}
