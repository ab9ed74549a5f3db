import type { Claim, CustomObject, Resource, Volume } from "../../model/inventory.ts";
import { path, resourceName } from "../../model/names.ts";
import type { AuditOptions } from "../../model/options.ts";
import { listed } from "../../util/lists.ts";
import { command } from "../../util/shell.ts";
import { day } from "../../util/time.ts";
import type { Chain } from "../join/chain.ts";
import type { ClusterIndex } from "../join/cluster-index.ts";
import { DISPOSABLE, KEEP } from "../knowledge/marks.ts";
import type { Leaver } from "../knowledge/operators.ts";
import { BYSTANDER_KINDS } from "../knowledge/other-tools.ts";
import type { Diagnosis } from "../rules/rule.ts";
import { couldBeOf, disposableMarkOn, type Sign, signsOn } from "./creator-marks.ts";
import { helmReleaseOf, isStatefulSetClaim, leaverOf } from "./origins.ts";

// A claim that nothing refers to is a leak only if whatever made it cannot still want it.

const WEEK_MS = 7 * 86_400_000;

export type MakerVerdict =
  | { idle: Pick<Diagnosis, "cause" | "summary" | "remedy" | "prevention">; evidence: string[] }
  | { idle?: undefined; evidence: string[] };

export const isBystander = ({ kind, group }: CustomObject | Resource): boolean =>
  BYSTANDER_KINDS.some((known) => known.test(`${kind}.${group}`));

const nameOf = (object: CustomObject): string => `${object.kind} ${path(object)}`;

export const markDisposable = (object: Claim | Volume): string =>
  "namespace" in object
    ? command`kubectl label pvc -n ${object.namespace} ${object.name} --overwrite ${`${DISPOSABLE}=true`}`
    : command`kubectl label pv ${object.name} --overwrite ${`${DISPOSABLE}=true`}`;

/** Decides whether a claim's maker may still want it. The claim must be Bound, and of no StatefulSet that exists. */
export function judgeByMaker(
  { claim, volume, disk }: Chain & { claim: Claim },
  clusterIndex: ClusterIndex,
  options: AuditOptions,
): MakerVerdict {
  const known = leaverOf(claim);
  const stillThere = known && leaverStillThere(claim, clusterIndex, known.leaver, known.object);
  if (stillThere) return stillThere;

  const disposable = disposableMarkOn([claim, volume], options.disposableMarks);
  if (disposable) return { evidence: [`A person marked it ${disposable}.`] };

  const signs = signsOn(claim, options.ownDomains, clusterIndex.namespaceKeys).filter(
    ({ maker, asksToStay }) => asksToStay || !known?.leaver.writes.test(maker),
  );
  if (signs.length > 0) return byUnknownMaker(claim, clusterIndex, signs);
  if (known) return { evidence: caveatIfNotDumped(known.leaver, clusterIndex) };
  return (
    unsignedOperator(claim, clusterIndex) ??
    (isOfSetOrRelease(claim) ? undefined : usedLately(claim, disk?.detachedAt, options)) ?? { evidence: [] }
  );
}

/**
 * Whether a Helm release or a StatefulSet clearly left the claim. A name such as `cache-pr-123` is not enough: a
 * StatefulSet's claim also has its selector's labels, or a field manager.
 */
const isOfSetOrRelease = (claim: Claim): boolean =>
  helmReleaseOf(claim) !== undefined ||
  (isStatefulSetClaim(claim) && (Boolean(claim.creators?.length) || Object.keys(claim.labels).length > 0));

export const isOfLeaver = ({ group }: CustomObject, { kinds }: Leaver): boolean =>
  kinds.some((kind) => kind.slice(kind.indexOf(".") + 1) === group);

function caveatIfNotDumped(leaver: Leaver, { inventory: cluster }: ClusterIndex): string[] {
  if (cluster.customKinds || cluster.customObjects?.some((object) => isOfLeaver(object, leaver))) return [];
  return [`The dump has no ${listed(leaver.kinds)}, so this assumes that there are none. A live audit checks.`];
}

function objectsNamedBy(claim: Claim, clusterIndex: ClusterIndex, names: Iterable<string>): CustomObject[] {
  return [...new Set(names)]
    .flatMap((name) => clusterIndex.customObjects.get({ namespace: claim.namespace, name }))
    .filter((object) => !isBystander(object));
}

/** The object names that the claim's labels could mean. A label may add a role, so `main-leader` gives `main` too. */
export const namesInLabels = ({ labels }: Claim): string[] =>
  Object.values(labels).flatMap((value) => value.split("-").map((_, at, parts) => parts.slice(0, at + 1).join("-")));

function leaverStillThere(
  claim: Claim,
  clusterIndex: ClusterIndex,
  leaver: Leaver,
  object?: string,
): MakerVerdict | undefined {
  const { by, kinds } = leaver;
  const names = object ? [object] : namesInLabels(claim);
  const owners = objectsNamedBy(claim, clusterIndex, names).filter((owner) => isOfLeaver(owner, leaver));
  if (owners.length > 0) return heldBy(claim, owners, by);
  const unread = (clusterIndex.inventory.forbidden ?? []).map(resourceName).filter((kind) => kinds.includes(kind));
  if (unread.length === 0) return undefined;
  return {
    idle: {
      cause: "Its maker may want it",
      summary: `Claim ${path(claim)} is unused, but the ${by} made it, and its object may still exist.`,
      remedy: `Allow listing ${listed(unread)}, as infra/kubernetes/reader.yaml does, and audit again.`,
      prevention: "",
    },
    evidence: [`The cluster serves ${listed(unread)}, but listing that was forbidden.`],
  };
}

const heldBy = (claim: Claim, owners: readonly CustomObject[], by: string): MakerVerdict => ({
  idle: {
    cause: "Its maker may want it",
    summary: `Claim ${path(claim)} is unused, but ${listed(owners.map(nameOf))}, which its labels name, still exists.`,
    remedy: `Leave it while ${listed(owners.map(nameOf))} exists: a suspended or scaled-in app comes back for its data. If it is to stay for good, mark it ${KEEP}.`,
    prevention: "",
  },
  evidence: [`Its labels are those of the ${by}.`],
});

/** Some operators write only plain labels, but name their claims or StatefulSets after their own objects. */
function unsignedOperator(claim: Claim, clusterIndex: ClusterIndex): MakerVerdict | undefined {
  const stem = isStatefulSetClaim(claim) ? claim.name.split("-").slice(1, -1) : [];
  const setNames = stem.map((_, at) => stem.slice(at).join("-"));
  const names = [claim.name, ...setNames, ...namesInLabels(claim)].filter((name) =>
    `-${claim.name}-`.includes(`-${name}-`),
  );
  const owners = listed(objectsNamedBy(claim, clusterIndex, names).map(nameOf));
  if (!owners) return undefined;
  return {
    idle: {
      cause: "Its maker may want it",
      summary: `Claim ${path(claim)} is unused, but seems to be named after ${owners}, which still exists.`,
      remedy: `If that made the claim, leave it: a suspended app comes back for its data. If the names only happen to match and it may go, run ${markDisposable(claim)}.`,
      prevention: "",
    },
    evidence: [],
  };
}

/** A recently used claim is idle, because nothing refers to a build cache or a notebook between its uses. */
function usedLately(
  claim: Claim,
  detachedAt: number | undefined,
  { asOf, minAgeMs = WEEK_MS }: AuditOptions,
): MakerVerdict | undefined {
  const since = Math.max(claim.usage?.unused ? claim.usage.since : 0, detachedAt ?? 0);
  if (since === 0 || asOf.getTime() - since >= minAgeMs) return undefined;
  return {
    idle: {
      cause: "Used lately",
      summary: `Claim ${path(claim)} has no pod or workload now, but was in use until ${day(since)}.`,
      remedy: `Something outside the cluster, such as a pipeline, may use it again. If not, it becomes a leak on ${day(since + minAgeMs)}, or as soon as you run ${markDisposable(claim)}.`,
      prevention: `Mark a claim that only pipelines or people name ${KEEP}.`,
    },
    evidence: [],
  };
}

function byUnknownMaker(claim: Claim, clusterIndex: ClusterIndex, signs: readonly Sign[]): MakerVerdict {
  const maker = signs[0]?.maker;
  const shownBy = `It seems to be ${maker}'s, going by ${listed(signs.map(({ text }) => text))}.`;
  const doubt = whyItMayExist(claim, clusterIndex, signs);
  if (!doubt)
    return {
      evidence: [
        shownBy,
        `That software is gone: a StatefulSet made the claim, the cluster serves no API group that matches ${maker}, and no custom object is named by the claim's labels.`,
      ],
    };
  const isByDomain = signs.every(({ maker, asksToStay }) => maker.includes(".") && !asksToStay);
  return {
    idle: {
      cause: "Its maker may want it",
      summary: `Claim ${path(claim)} is unused, but ${maker} made it, and may come back for it.`,
      remedy: `Software often stops a workload and keeps its claim, so ask whoever runs ${maker}. If it may go, run ${markDisposable(claim)}.`,
      prevention: isByDomain ? `If ${maker} is your organisation's own domain, add it to audit.ownDomains.` : "",
    },
    evidence: [shownBy, doubt],
  };
}

/** Why the claim's maker may still exist. Undefined only if a live read proves that it is gone. */
function whyItMayExist(claim: Claim, clusterIndex: ClusterIndex, signs: readonly Sign[]): string | undefined {
  const { customKinds, forbidden = [] } = clusterIndex.inventory;
  const owners = objectsNamedBy(claim, clusterIndex, namesInLabels(claim));
  if (owners.length > 0) return `Its labels name ${listed(owners.map(nameOf))}, which still exists.`;
  const wish = signs.find(({ asksToStay }) => asksToStay);
  if (wish) return `Someone asked that it stay, with ${wish.text}.`;
  if (!isStatefulSetClaim(claim)) return "No StatefulSet made it, so its maker need not run in the cluster at all.";
  if (!customKinds) return "Only a live audit can show that software is gone.";
  const served = customKinds.filter((kind) => signs.some((sign) => couldBeOf(sign, kind)));
  if (served.length > 0) return `The cluster still serves ${listed(served.map(({ group }) => group))}.`;
  const unread = forbidden.filter((kind) => kind.group && !isBystander(kind)).map(resourceName);
  return unread.length > 0 ? `Its maker may be one of ${listed(unread)}, which could not be listed.` : undefined;
}
