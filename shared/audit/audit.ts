import { createHash } from "node:crypto";
import { type Chain, claimPathOf, diskIdOf, namespaceOf, regionOf, snapshotIdOf } from "./chain.ts";
import { monthlyCost, toCents } from "./cost.ts";
import type { Dialects } from "./dialect.ts";
import { Estate } from "./estate.ts";
import { describeGaps } from "./gaps.ts";
import { isResourcePath, isVague } from "./identity.ts";
import type { Inventory } from "./inventory.ts";
import type { AuditOptions } from "./options.ts";
import { appOf, ownerOf, ownerOn } from "./owners.ts";
import { type Finding, isWaste, type Report, type Total, VERDICTS, type Verdict } from "./report.ts";
import { HAZARD_RULES } from "./rules/index.ts";
import type { Diagnosis } from "./rules/rule.ts";
import { wasteIn } from "./waste.ts";
import { clipped, compare, place, shortName } from "./words.ts";

export interface Examined {
  finding: Finding;
  chain: Chain;
  parentMounts?: Diagnosis["parentMounts"];
}

export interface Examination {
  report: Report;
  /** The report's findings, each with the objects behind it. */
  examined: Examined[];
  /** The findings that were left out of the report because they are younger than the minimum age. */
  tooYoung: Examined[];
  chains: readonly Chain[];
}

/** Judges an inventory. Pure: it reads no clock, file or network. */
export function examineWith(inventory: Inventory, options: AuditOptions, dialects: Dialects): Examination {
  const estate = new Estate(inventory, options, dialects);
  const examined: Examined[] = [];
  const young: { chain: Chain; shown: Diagnosis[] }[] = [];
  for (const chain of estate.chains) {
    if (options.ignore?.namespaces?.includes(namespaceOf(chain) ?? "")) continue;
    const before = estate.timesTooYoung;
    const diagnoses = diagnose(chain, estate);
    for (const diagnosis of diagnoses)
      examined.push({ chain, finding: toFinding(diagnosis, chain, estate), parentMounts: diagnosis.parentMounts });
    if (estate.timesTooYoung > before) young.push({ chain, shown: diagnoses });
  }
  examined.sort((a, b) => byUrgency(a.finding, b.finding));

  const findings = examined.map(({ finding }) => finding);
  // The gaps are read before the rules run again, so that a gap which only a hidden finding needs is not reported.
  const { gaps } = estate.coverage;
  const tooYoung = estate.withNoMinAge(() =>
    young.flatMap(({ chain, shown }) =>
      diagnose(chain, estate)
        .filter(({ rule }) => !shown.some((diagnosis) => diagnosis.rule === rule))
        .map((diagnosis) => ({ chain, finding: toFinding(diagnosis, chain, estate) })),
    ),
  );
  const read = dialects.filter((dialect) =>
    inventory.cloud?.regions.some((area) => estate.dialectOf(area) === dialect),
  );
  const priced = read.length > 0 ? read : [dialects[0]];
  const report: Report = {
    schemaVersion: 1,
    asOf: options.asOf.toISOString(),
    coverage: { complete: gaps.length === 0, gaps: describeGaps(gaps), codes: gaps },
    pricing: {
      source: options.prices ? "live" : "bundled",
      providers: read.map(({ name }) => name),
      asOf: options.prices?.asOf ?? priced.map(({ bundledPrices }) => bundledPrices.asOf).sort()[0] ?? "",
      discountPercent: options.discountPercent ?? 0,
      unpriced: findings.filter(isUnpriced).length,
    },
    totals: totalsOf(findings),
    hiddenByMinAge: tooYoung.length,
    findings,
  };
  return { report, examined, tooYoung, chains: estate.chains };
}

const ALL_RULES = [wasteIn, ...HAZARD_RULES];

function diagnose(chain: Chain, estate: Estate): Diagnosis[] {
  const diagnoses: Diagnosis[] = [];
  for (const rule of ALL_RULES) {
    const diagnosis = rule(chain, estate);
    if (diagnosis && !estate.options.ignore?.rules?.includes(diagnosis.rule)) diagnoses.push(diagnosis);
  }
  return diagnoses;
}

export const isUnpriced = ({ verdict, monthlyCost }: Finding): boolean => isWaste(verdict) && monthlyCost === null;

type Ranked = Pick<Finding, "id" | "verdict" | "monthlyCost" | "sizeGiB">;

/** Dollars a GiB, about what the cheapest disks cost. It only ranks storage with no price, and is never shown. */
const NOTIONAL_RATE = 0.05;

export const weightOf = ({ monthlyCost, sizeGiB }: Pick<Finding, "monthlyCost" | "sizeGiB">): number =>
  monthlyCost ?? (sizeGiB ?? 0) * NOTIONAL_RATE;

export const byUrgency = (a: Ranked, b: Ranked): number =>
  VERDICTS.indexOf(a.verdict) - VERDICTS.indexOf(b.verdict) || weightOf(b) - weightOf(a) || compare(a.id, b.id);

export const totalOf = (items: readonly { monthlyCost: number | null }[]): Total => ({
  count: items.length,
  monthlyCost: toCents(items.reduce((sum, item) => sum + (item.monthlyCost ?? 0), 0)),
});

export const totalsOf = (findings: readonly Ranked[]): Record<Verdict, Total> =>
  Object.fromEntries(
    VERDICTS.map((verdict) => [verdict, totalOf(findings.filter((finding) => finding.verdict === verdict))]),
  ) as Record<Verdict, Total>;

/** Sentences are clipped, because they quote text of any length and a finding must fit in one database item. */
const LONGEST_SENTENCE = 1500;

function toFinding(diagnosis: Diagnosis, chain: Chain, estate: Estate): Finding {
  const { clusterIndex, claim, volume, disk, snapshot, vanished, attachment, content } = chain;
  const cluster = clusterIndex?.name ?? vanished?.cluster ?? null;
  const diskId = diskIdOf(chain);
  const storageId = diskId ?? attachment?.diskId ?? snapshotIdOf(chain);
  const objects = [
    cluster,
    claim?.uid,
    (volume ?? vanished)?.uid,
    volume?.name,
    // A volume's findings had their ids before Google's and Azure's disks were read, and keep them.
    volume && isResourcePath(diskId) ? undefined : (disk?.uid ?? diskId),
    snapshotIdOf(chain) ?? attachment?.name,
  ];
  return {
    id: createHash("sha256")
      .update([diagnosis.rule, ...objects].join("\n"))
      .digest("hex")
      .slice(0, 12),
    rule: diagnosis.rule,
    verdict: diagnosis.verdict,
    provider:
      storageId && (diskId || estate.dialectOf(storageId).owns(storageId)) ? estate.dialectOf(storageId).name : null,
    cluster,
    claim: claimPathOf(chain) ?? null,
    volume: (volume ?? vanished)?.name ?? (claim ?? attachment)?.volumeName ?? null,
    disk: [diskId, attachment?.diskId].find((id) => id && !isVague(id)) ?? null,
    snapshot: snapshotIdOf(chain) ?? null,
    namespace: namespaceOf(chain) ?? null,
    owner: ownerOf(chain, estate.options.ownerKeys, estate.memory) ?? ownerOfTaggedNamespace(chain, estate) ?? null,
    app: appOf(chain) ?? null,
    region: regionOf(chain) ?? null,
    reclaimPolicy: volume?.policy ?? null,
    sizeGiB: (disk ?? snapshot ?? volume ?? claim ?? vanished ?? content)?.sizeGiB ?? null,
    monthlyCost: monthlyCost(chain, estate.options),
    unusedSince: diagnosis.unusedSince ? new Date(diagnosis.unusedSince).toISOString() : null,
    cause: diagnosis.cause,
    summary: clipped(diagnosis.summary, LONGEST_SENTENCE),
    evidence: [...diagnosis.evidence, ...whereTheDataIs(chain), ...caveatsOf(chain)].map((fact) =>
      clipped(fact, LONGEST_SENTENCE),
    ),
    remedy: diagnosis.remedy,
    prevention: diagnosis.prevention,
    actions: diagnosis.actions,
    withheld: diagnosis.withheld ?? [],
  };
}

/** A disk's tags name a namespace and no cluster, so every cluster that has such a namespace must agree. */
function ownerOfTaggedNamespace(chain: Chain, { clusterIndexes, options }: Estate): string | undefined {
  const namespaces = chain.clusterIndex
    ? []
    : clusterIndexes.flatMap((it) => it.namespaces.get(namespaceOf(chain) ?? "") ?? []);
  const owners = new Set(namespaces.map((namespace) => ownerOn(namespace, options.ownerKeys)));
  return owners.size === 1 ? [...owners][0] : undefined;
}

const caveatsOf = ({ disk, snapshot }: Chain): string[] => [disk ?? snapshot].flatMap((it) => it?.caveat ?? []);

function whereTheDataIs({ volume, disk }: Chain): string[] {
  if (disk) return [`Disk ${disk.id} is ${disk.dialect.advice.describeDisk(disk)}, in ${disk.zone}.`];
  if (!volume || volume.backing.type === "other") return [];
  if (volume.backing.type === "disk")
    return [
      isVague(volume.backing.id)
        ? `Its handle gives only the name ${shortName(volume.backing.id)}, which no one disk that was read is known to have.`
        : `Disk ${volume.backing.id} is not among the disks that were read.`,
    ];
  return [`The data is at ${place(volume.backing)}.`];
}
