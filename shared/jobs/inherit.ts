import type { Inventory } from "../audit/inventory.ts";
import { type Scope, scopesOf } from "../config/scopes.ts";
import type { Deployment } from "../deployment.ts";
import type { FindingRecord, Silence } from "../history/record.ts";
import type { Sighting } from "../history/sightings.ts";
import { clusterUid } from "../kubernetes/storage.ts";

/**
 * Before a config could have projects and subscriptions, a GKE or AKS cluster was listed under an AWS account. When a
 * scope first reads such a cluster, its volumes' records and snoozes are taken over from there.
 */
export async function inherit(
  scope: Scope,
  { clusters }: Inventory,
  sightings: readonly Sighting[],
  { config, store }: Deployment,
): Promise<{ records: FindingRecord[]; silences: Silence[] }> {
  const known = new Set(sightings.map(({ audited }) => audited?.uid));
  const fresh = scope.cloud === "aws" ? [] : clusters.filter(({ namespaces }) => !known.has(clusterUid(namespaces)));
  const volumes = new Set(fresh.flatMap((cluster) => cluster.volumes.map(({ uid }) => uid)));
  const records: FindingRecord[] = [];
  const silences: Silence[] = [];
  for (const { id, cloud } of volumes.size > 0 ? scopesOf(config) : []) {
    if (cloud !== "aws") continue;
    const [theirs, quiet] = await Promise.all([store.findings.inScope(id), store.findings.silencesInScope(id)]);
    for (const record of theirs.filter(({ subject }) => volumes.has(subject.target.volume?.uid ?? ""))) {
      const subject = { ...record.subject, scope: scope.id };
      // The grace period starts again, since no delete of this disk could be approved until now.
      if (!record.resolvedAt)
        records.push({ ...record, subject, news: undefined, leakSince: undefined, pausedMs: undefined });
      const silence = quiet.get(record.key);
      if (silence) silences.push(silence);
    }
  }
  return { records, silences };
}
