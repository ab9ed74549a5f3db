import type { Claim, CustomObject, Resource, Volume } from "../../model/inventory.ts";
import { path, resourceName } from "../../model/names.ts";
import type { AuditOptions } from "../../model/options.ts";
import { formatList } from "../../util/lists.ts";
import { command } from "../../util/shell.ts";
import { formatDay } from "../../util/time.ts";
import type { Chain } from "../join/chain.ts";
import type { ClusterIndex } from "../join/cluster-index.ts";
import { DISPOSABLE, KEEP } from "../knowledge/marks.ts";
import type { KnownOperator } from "../knowledge/operators.ts";
import { UNRELATED_KINDS } from "../knowledge/other-tools.ts";
import type { Diagnosis } from "../rules/rule.ts";
import { type CreatorMark, couldBelongTo, disposableMarkOn, findCreatorMarks } from "./creator-marks.ts";
import { findKnownOperator, helmReleaseOf, isStatefulSetClaim } from "./origins.ts";

// A PVC that nothing refers to is a leak only if whatever made it cannot still want it.

const WEEK_MS = 7 * 86_400_000;

export type CreatorVerdict =
  | { idle: Pick<Diagnosis, "cause" | "summary" | "remedy" | "prevention">; evidence: string[] }
  | { idle?: undefined; evidence: string[] };

export const isUnrelatedKind = ({ kind, group }: CustomObject | Resource): boolean =>
  UNRELATED_KINDS.some((known) => known.test(`${kind}.${group}`));

const nameOf = (object: CustomObject): string => `${object.kind} ${path(object)}`;

export const markDisposable = (object: Claim | Volume): string =>
  "namespace" in object
    ? command`kubectl label pvc -n ${object.namespace} ${object.name} --overwrite ${`${DISPOSABLE}=true`}`
    : command`kubectl label pv ${object.name} --overwrite ${`${DISPOSABLE}=true`}`;

/**
 * Decides whether the software that created a PVC may still want it. The PVC must be Bound, and belong to no existing
 * StatefulSet.
 */
export function judgeByCreator(
  { claim, volume, disk }: Chain & { claim: Claim },
  clusterIndex: ClusterIndex,
  options: AuditOptions,
): CreatorVerdict {
  const known = findKnownOperator(claim);
  const stillThere = known && judgeByKnownOperator(claim, clusterIndex, known.operator, known.object);
  if (stillThere) return stillThere;

  const disposable = disposableMarkOn([claim, volume], options.disposableMarks);
  if (disposable) return { evidence: [`A person marked it ${disposable}.`] };

  const creatorMarks = findCreatorMarks(claim, options.ownDomains, clusterIndex.namespaceKeys).filter(
    ({ creator, asksToStay }) => asksToStay || !known?.operator.writes.test(creator),
  );
  if (creatorMarks.length > 0) return judgeByUnknownCreator(claim, clusterIndex, creatorMarks);
  if (known) return { evidence: caveatIfNotDumped(known.operator, clusterIndex) };
  return (
    judgeByNamesake(claim, clusterIndex) ??
    (isOfSetOrRelease(claim) ? undefined : judgeByRecentUse(claim, disk?.detachedAt, options)) ?? { evidence: [] }
  );
}

/**
 * Whether a Helm release or a StatefulSet clearly left the PVC. A name such as `cache-pr-123` is not enough: a
 * StatefulSet's PVC also has its selector's labels, or a field manager.
 */
const isOfSetOrRelease = (claim: Claim): boolean =>
  helmReleaseOf(claim) !== undefined ||
  (isStatefulSetClaim(claim) && (Boolean(claim.creators?.length) || Object.keys(claim.labels).length > 0));

export const belongsToOperator = ({ group }: CustomObject, { kinds }: KnownOperator): boolean =>
  kinds.some((kind) => kind.slice(kind.indexOf(".") + 1) === group);

function caveatIfNotDumped(operator: KnownOperator, { inventory: cluster }: ClusterIndex): string[] {
  if (cluster.customKinds || cluster.customObjects?.some((object) => belongsToOperator(object, operator))) return [];
  return [`The dump has no ${formatList(operator.kinds)}, so this assumes that there are none. A live audit checks.`];
}

function objectsNamedBy(claim: Claim, clusterIndex: ClusterIndex, names: Iterable<string>): CustomObject[] {
  return [...new Set(names)]
    .flatMap((name) => clusterIndex.customObjects.get({ namespace: claim.namespace, name }))
    .filter((object) => !isUnrelatedKind(object));
}

/** The object names that the PVC's labels could mean. A label may add a role, so `main-leader` gives `main` too. */
export const namesInLabels = ({ labels }: Claim): string[] =>
  Object.values(labels).flatMap((value) => value.split("-").map((_, at, parts) => parts.slice(0, at + 1).join("-")));

function judgeByKnownOperator(
  claim: Claim,
  clusterIndex: ClusterIndex,
  operator: KnownOperator,
  object?: string,
): CreatorVerdict | undefined {
  const { by, kinds } = operator;
  const names = object ? [object] : namesInLabels(claim);
  const owners = objectsNamedBy(claim, clusterIndex, names).filter((owner) => belongsToOperator(owner, operator));
  if (owners.length > 0) return heldBy(claim, owners, by);
  const unread = (clusterIndex.inventory.forbidden ?? []).map(resourceName).filter((kind) => kinds.includes(kind));
  if (unread.length === 0) return undefined;
  return {
    idle: {
      cause: "Its maker may want it",
      summary: `PVC ${path(claim)} is unused, but the ${by} made it, and its object may still exist.`,
      remedy: `Allow listing ${formatList(unread)}, as infra/kubernetes/reader.yaml does, and audit again.`,
      prevention: "",
    },
    evidence: [`The cluster serves ${formatList(unread)}, but listing that was forbidden.`],
  };
}

const heldBy = (claim: Claim, owners: readonly CustomObject[], by: string): CreatorVerdict => ({
  idle: {
    cause: "Its maker may want it",
    summary: `PVC ${path(claim)} is unused, but ${formatList(owners.map(nameOf))}, which its labels name, still exists.`,
    remedy: `Leave it while ${formatList(owners.map(nameOf))} exists: a suspended or scaled-in app comes back for its data. If it is to stay for good, mark it ${KEEP}.`,
    prevention: "",
  },
  evidence: [`Its labels are those of the ${by}.`],
});

/** Some operators write only plain labels, but name their PVCs or StatefulSets after their own objects. */
function judgeByNamesake(claim: Claim, clusterIndex: ClusterIndex): CreatorVerdict | undefined {
  const stem = isStatefulSetClaim(claim) ? claim.name.split("-").slice(1, -1) : [];
  const setNames = stem.map((_, at) => stem.slice(at).join("-"));
  const names = [claim.name, ...setNames, ...namesInLabels(claim)].filter((name) =>
    `-${claim.name}-`.includes(`-${name}-`),
  );
  const owners = formatList(objectsNamedBy(claim, clusterIndex, names).map(nameOf));
  if (!owners) return undefined;
  return {
    idle: {
      cause: "Its maker may want it",
      summary: `PVC ${path(claim)} is unused, but seems to be named after ${owners}, which still exists.`,
      remedy: `If that made the PVC, leave it: a suspended app comes back for its data. If the names only happen to match and it may go, run ${markDisposable(claim)}.`,
      prevention: "",
    },
    evidence: [],
  };
}

/** A recently used PVC is idle, because nothing refers to a build cache or a notebook between its uses. */
function judgeByRecentUse(
  claim: Claim,
  detachedAt: number | undefined,
  { asOf, minAgeMs = WEEK_MS }: AuditOptions,
): CreatorVerdict | undefined {
  const since = Math.max(claim.usage?.unused ? claim.usage.since : 0, detachedAt ?? 0);
  if (since === 0 || asOf.getTime() - since >= minAgeMs) return undefined;
  return {
    idle: {
      cause: "Used lately",
      summary: `PVC ${path(claim)} has no pod or workload now, but was in use until ${formatDay(since)}.`,
      remedy: `Something outside the cluster, such as a pipeline, may use it again. If not, it becomes a leak on ${formatDay(since + minAgeMs)}, or as soon as you run ${markDisposable(claim)}.`,
      prevention: `Mark a PVC that only pipelines or people name ${KEEP}.`,
    },
    evidence: [],
  };
}

function judgeByUnknownCreator(
  claim: Claim,
  clusterIndex: ClusterIndex,
  creatorMarks: readonly CreatorMark[],
): CreatorVerdict {
  const creator = creatorMarks[0]?.creator;
  const shownBy = `It seems to have been made by ${creator}, going by ${formatList(creatorMarks.map(({ text }) => text))}.`;
  const doubt = whyItMayExist(claim, clusterIndex, creatorMarks);
  if (!doubt)
    return {
      evidence: [
        shownBy,
        `That software is gone: a StatefulSet made the PVC, the cluster serves no API group that matches ${creator}, and no custom object is named by the PVC's labels.`,
      ],
    };
  const isByDomain = creatorMarks.every(({ creator, asksToStay }) => creator.includes(".") && !asksToStay);
  return {
    idle: {
      cause: "Its maker may want it",
      summary: `PVC ${path(claim)} is unused, but ${creator} made it, and may come back for it.`,
      remedy: `Software often stops a workload and keeps its PVC, so ask whoever runs ${creator}. If it may go, run ${markDisposable(claim)}.`,
      prevention: isByDomain ? `If ${creator} is your organisation's own domain, add it to audit.ownDomains.` : "",
    },
    evidence: [shownBy, doubt],
  };
}

/** Says why the PVC's creator may still exist. Undefined only if a live read proves that it is gone. */
function whyItMayExist(
  claim: Claim,
  clusterIndex: ClusterIndex,
  creatorMarks: readonly CreatorMark[],
): string | undefined {
  const { customKinds, forbidden = [] } = clusterIndex.inventory;
  const owners = objectsNamedBy(claim, clusterIndex, namesInLabels(claim));
  if (owners.length > 0) return `Its labels name ${formatList(owners.map(nameOf))}, which still exists.`;
  const wish = creatorMarks.find(({ asksToStay }) => asksToStay);
  if (wish) return `Someone asked that it stay, with ${wish.text}.`;
  if (!isStatefulSetClaim(claim))
    return "No StatefulSet made it, so the software that made it need not run in the cluster at all.";
  if (!customKinds) return "Only a live audit can show that software is gone.";
  const served = customKinds.filter((kind) => creatorMarks.some((sign) => couldBelongTo(sign, kind)));
  if (served.length > 0) return `The cluster still serves ${formatList(served.map(({ group }) => group))}.`;
  const unread = forbidden.filter((kind) => kind.group && !isUnrelatedKind(kind)).map(resourceName);
  return unread.length > 0
    ? `The software that made it may own one of ${formatList(unread)}, which could not be listed.`
    : undefined;
}
