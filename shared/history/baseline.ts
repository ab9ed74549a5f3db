import * as z from "zod";
import type { Examination } from "../audit/audit.ts";
import { type Chain, diskIdOf, isBeingDeleted, snapshotIdOf } from "../audit/chain.ts";
import { isLive } from "../audit/cluster-index.ts";
import type { Inventory } from "../audit/inventory.ts";
import { Multimap } from "../audit/multimap.ts";
import type { AuditOptions } from "../audit/options.ts";
import { isWaste, needsAPerson, type RuleName, VERDICTS } from "../audit/report.ts";
import { badFile, readDocuments } from "../files/documents.ts";
import { areaOfId } from "../providers/dialects.ts";
import type { Changes, Gone } from "../report/view.ts";
import { mayOutliveItsVolume } from "./left-behind.ts";

const maybe = z.string().nullable();
const amount = z.number().nullable();

const baselineShape = z.object({
  schemaVersion: z.literal(1),
  asOf: z.iso.datetime({ offset: true }).transform((time) => new Date(time).toISOString()),
  where: z.array(z.string()).default([]),
  coverage: z.object({}),
  findings: z.array(
    z.object({
      ...{
        id: z.string(),
        rule: z.string().transform((rule) => rule as RuleName),
        verdict: z.enum(VERDICTS),
        cause: z.string(),
      },
      ...{ cluster: maybe, namespace: maybe, claim: maybe, volume: maybe, disk: maybe, snapshot: maybe, region: maybe },
      owner: maybe.default(null),
      reclaimPolicy: maybe.default(null),
      sizeGiB: amount,
      monthlyCost: amount,
    }),
  ),
});

export type Baseline = z.output<typeof baselineShape>;

/** `where` is this audit's own filter. */
export async function readBaseline(file: string, where: readonly string[]): Promise<Baseline> {
  const [document, another] = await readDocuments(file);
  const { data, error } = baselineShape.safeParse(document);
  if (!data || another) {
    const why = another
      ? "it has several documents"
      : `${error?.issues[0]?.path.join(".") || "its top level"} is not as in one`;
    throw badFile(
      file,
      `it is not a report of pv-auditor's: ${why}. Make a baseline with: pv-auditor audit --format json`,
    );
  }
  if (data.where.length > 0 && String(data.where.toSorted()) !== String(where.toSorted()))
    throw badFile(
      file,
      `it has only ${data.where.join(" ")}, so all else would look new. Give the same --where, or a whole report.`,
    );
  return data;
}

type Storage = Pick<Gone, "cluster" | "claim" | "volume" | "disk" | "snapshot">;

/** The names that last while storage goes from a claim to a Released volume to a disk. A provisioned volume's is unique. */
const namesOf = ({ cluster, claim, volume, disk, snapshot }: Storage): string[] =>
  [disk, snapshot, volume?.startsWith("pvc-") ? volume : (volume ?? claim) && `${cluster} ${volume ?? claim}`].flatMap(
    (name) => name || [],
  );

const keysOf = (finding: Gone): string[] => [
  finding.id,
  ...namesOf(finding).map((name) => `${isWaste(finding.verdict) ? "waste" : finding.rule} ${name}`),
];

function indexed<Item>(items: readonly Item[], keys: (item: Item) => string[]): Multimap<Item> {
  const index = new Multimap<Item>();
  for (const item of items) for (const key of keys(item)) index.add(key, item);
  return index;
}

export function changesSince(
  baseline: Baseline,
  examination: Examination,
  inventory: Inventory,
  { ignore }: Pick<AuditOptions, "ignore">,
): Changes {
  const { report, tooYoung, chains } = examination;
  const [before, now] = [indexed(baseline.findings, keysOf), indexed(report.findings, keysOf)];
  const young = indexed(
    tooYoung.map(({ finding }) => finding),
    keysOf,
  );
  const among = <Item>(index: Multimap<Item>, keys: string[]): Item[] => keys.flatMap((key) => index.get(key));
  // Storage that was idle, kept or unknown, and now needs a person, is news too.
  const isNew = (finding: Gone): boolean =>
    !among(before, keysOf(finding)).some(({ verdict }) => needsAPerson(verdict) || !needsAPerson(finding.verdict));

  const went = baseline.findings.filter((finding) => among(now, keysOf(finding)).length === 0);
  const standing = indexed(went.length > 0 ? chains : [], (chain) =>
    namesOf({
      cluster: chain.clusterIndex?.name ?? null,
      claim: null,
      volume: chain.volume?.name ?? null,
      disk: diskIdOf(chain) ?? null,
      snapshot: snapshotIdOf(chain) ?? null,
    }),
  );
  const isOtherAccount = report.coverage.codes.some(({ code }) => code === "foreign-disk-list");
  const changes: Changes = {
    since: baseline.asOf,
    new: report.findings.filter(isNew).map(({ id }) => id),
    resolved: [],
    unconfirmed: [],
  };
  for (const { region, reclaimPolicy, ...finding } of went) {
    const why =
      (ignore?.rules?.includes(finding.rule) || ignore?.namespaces?.includes(finding.namespace ?? "")
        ? "the config now ignores it"
        : undefined) ??
      (among(young, keysOf(finding)).length > 0 ? "it has just changed, and is too young to show" : undefined) ??
      whyInDoubt({ ...finding, region, reclaimPolicy }, among(standing, namesOf(finding)), inventory, isOtherAccount);
    if (why) changes.unconfirmed.push({ ...finding, why });
    else changes.resolved.push(finding);
  }
  return changes;
}

/** The list without which a hazard cannot be seen. A dump that leaves one out looks like a cluster that has none. */
const SHOWN_BY: Partial<Record<RuleName, { list: "classes" | "workloads" | "attachments"; name: string }>> = {
  "policy-mismatch": { list: "classes", name: "storage classes" },
  "misplaced-policy": { list: "workloads", name: "workloads" },
  "deleted-on-scale-down": { list: "workloads", name: "workloads" },
  "stale-attachment": { list: "attachments", name: "volume attachments" },
};

/** Why a finding may be absent only because something was not read. `standing` are the chains that still have its storage. */
function whyInDoubt(
  finding: Baseline["findings"][number],
  standing: readonly Chain[],
  { clusters, cloud }: Inventory,
  isOtherAccount: boolean,
): string | undefined {
  const { verdict, rule, disk, snapshot, region } = finding;
  if (isWaste(verdict) && standing.some((chain) => chain.pods.some(isLive) || chain.disk?.status === "attached"))
    return undefined;

  const cluster = standing[0]?.clusterIndex?.inventory ?? clusters.find(({ name }) => name === finding.cluster);
  if (finding.cluster !== null && !cluster) return `cluster ${finding.cluster} was not read`;
  const needed =
    standing.length > 0
      ? ["volumes", "claims", "pods", "nodes", "workloads"]
      : ["volumes", "claims", ...(snapshot ? ["snapshotContents"] : [])];
  const unread = cluster?.unread.find(({ why, list }) => why !== "omitted" || needed.includes(list));
  if (unread) return unread.reason;
  const stillDeletes = standing.some(({ volume }) => volume?.policy === "Delete");
  const source = SHOWN_BY[rule];
  if (source && cluster?.[source.list].length === 0 && (verdict === "at-risk" ? stillDeletes : standing.length > 0))
    return `no ${source.name} were read`;
  if (rule === "shared-disk" && stillDeletes)
    return "its policy is still Delete, and the other volume may be in a cluster that was not read";

  const id = disk ?? snapshot;
  if (id && (isWaste(verdict) || rule === "missing-disk")) {
    const [list, area] = [disk ? "disks" : "snapshots", areaOfId({ id, region: region ?? undefined })];
    const wasAsked = cloud?.regions.includes(area) && !(disk ? cloud.withoutDisks : cloud.withoutSnapshots);
    if (!wasAsked || isOtherAccount || cloud?.unread.some((it) => it.list === list && (it.region ?? area) === area))
      return `the ${list}${area ? ` of ${area}` : ""} were not read, so it may still be there`;
  }
  if (standing.length === 0 && mayOutliveItsVolume(finding))
    return "its PV is gone, but deleting a PV does not remove its data, and nothing shows that the data is gone";
  if (!isWaste(verdict) || standing.length === 0) return undefined;
  return standing.some(isBeingDeleted)
    ? "it is being deleted, and its storage is still there"
    : "its storage is still there";
}
