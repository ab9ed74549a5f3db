import type { Claim, CustomObject, Resource, Volume } from "../../model/inventory.ts";
import { kindKey, path, resourceName } from "../../model/names.ts";
import type { AuditOptions } from "../../model/options.ts";
import { formatList } from "../../util/lists.ts";
import { memoize } from "../../util/memoize.ts";
import { command } from "../../util/shell.ts";
import type { Chain } from "../join/chain.ts";
import type { ClusterIndex } from "../join/cluster-index.ts";
import { DISPOSABLE, KEEP } from "../knowledge/marks.ts";
import type { KnownOperator } from "../knowledge/operators.ts";
import { isUnrelatedKind } from "../knowledge/other-tools.ts";
import type { Diagnosis } from "../rules/rule.ts";
import {
  type CreatorMark,
  couldBelongTo,
  disposableMarkOn,
  findCreatorMarks,
  surelyBelongsTo,
} from "./creator-marks.ts";
import { findKnownOperator, isStatefulSetClaim, setNamesIn } from "./origins.ts";

// A PVC that nothing refers to is a leak only if the software that created the PVC cannot still need it.

export interface CreatorVerdict {
  /** The text of an `idle` finding. Set if the software that created the PVC may still need it. */
  idle?: Pick<Diagnosis, "cause" | "summary" | "remedy" | "prevention">;
  /**
   * A clause that says why the PVC's creator seems to have abandoned the PVC. If `idle` is set too, the abandonment is
   * not proven.
   */
  abandonment?: string;
  evidence: string[];
}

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
  { claim, volume }: Chain & { claim: Claim },
  clusterIndex: ClusterIndex,
  options: AuditOptions,
): CreatorVerdict {
  const known = findKnownOperator(claim);
  const stillThere = known && judgeByKnownOperator(claim, clusterIndex, known.operator, known.object);
  if (stillThere) return stillThere;

  const disposable = disposableMarkOn([claim, volume], options.disposableMarks);
  if (disposable) return { evidence: [] };

  const creatorMarks = findCreatorMarks(claim, options.ownDomains, clusterIndex.namespaceKeys).filter(
    ({ creator, asksToStay }) => asksToStay || !known?.operator.writes.test(creator),
  );
  if (creatorMarks.length > 0) return judgeByUnknownCreator(claim, clusterIndex, creatorMarks);
  if (known) return { evidence: caveatIfNotDumped(known.operator, clusterIndex) };
  return judgeByNamesake(claim, clusterIndex) ?? { evidence: [] };
}

export const belongsToOperator = ({ group }: CustomObject, { kinds }: KnownOperator): boolean =>
  kinds.some((kind) => kind.slice(kind.indexOf(".") + 1) === group);

function caveatIfNotDumped(operator: KnownOperator, { inventory: cluster }: ClusterIndex): string[] {
  if (cluster.customKinds || cluster.customObjects?.some((object) => belongsToOperator(object, operator))) return [];
  return [
    `The cluster dump (the saved files that were audited) has no ${formatList(operator.kinds)}, so this finding assumes that the cluster has none. Audit the live cluster to check.`,
  ];
}

function objectsNamedBy(claim: Claim, clusterIndex: ClusterIndex, names: Iterable<string>): CustomObject[] {
  return [...new Set(names)]
    .flatMap((name) => clusterIndex.customObjects.get({ namespace: claim.namespace, name }))
    .filter((object) => !isUnrelatedKind(object));
}

/**
 * Returns the object names that a PVC's label values could refer to. A value may end in a role, so `main-leader` also
 * gives `main`.
 */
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
      summary: `PVC ${path(claim)} is unused, but the ${by} made it, and the app that it was made for may still exist.`,
      remedy: `Allow listing ${formatList(unread)}, as infra/kubernetes/reader.yaml does, and audit again.`,
      prevention: "",
    },
    evidence: [
      `The cluster has the resource type ${formatList(unread)}, but pv-auditor was forbidden to list its objects.`,
    ],
  };
}

const heldBy = (claim: Claim, owners: readonly CustomObject[], by: string): CreatorVerdict => ({
  idle: {
    cause: "Its maker may want it",
    summary: `PVC ${path(claim)} is unused, but its labels say that it belongs to ${formatList(owners.map(nameOf))}, which still exists.`,
    remedy: `Leave the PVC while ${formatList(owners.map(nameOf))} exists: a suspended or scaled-in app comes back for its data. If the PVC should stay for good, give it the label ${KEEP}.`,
    prevention: "",
  },
  evidence: [`The PVC has the labels that the ${by} puts on its PVCs.`],
});

/** Some operators write only plain labels, but name their PVCs or StatefulSets after their own objects. */
function judgeByNamesake(claim: Claim, clusterIndex: ClusterIndex): CreatorVerdict | undefined {
  const names = [claim.name, ...setNamesIn(claim), ...namesInLabels(claim)].filter((name) =>
    `-${claim.name}-`.includes(`-${name}-`),
  );
  const owners = formatList(objectsNamedBy(claim, clusterIndex, names).map(nameOf));
  if (!owners) return undefined;
  return {
    idle: {
      cause: "Its maker may want it",
      summary: `PVC ${path(claim)} is unused, but seems to be named after ${owners}, which still exists.`,
      remedy: `If the object with the matching name made the PVC, leave the PVC: a suspended app comes back for its data. If the names only happen to match and the data may be deleted, run ${markDisposable(claim)}.`,
      prevention: "",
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
  const shownBy = `The PVC seems to have been made by ${creator}, going by ${formatList(creatorMarks.map(({ text }) => text))}.`;
  const { doubt, abandonment } = lookForCreator(claim, clusterIndex, creatorMarks);
  if (!doubt) return { abandonment, evidence: [shownBy] };
  const isByDomain = creatorMarks.every(({ creator, asksToStay }) => creator.includes(".") && !asksToStay);
  return {
    idle: {
      cause: "Its maker may want it",
      summary: `PVC ${path(claim)} is unused, but ${creator} made it, and may use it again.`,
      remedy: `Software often stops a workload and keeps its PVC, so ask whoever runs ${creator}. If the data may be deleted, run ${markDisposable(claim)}.`,
      prevention: isByDomain
        ? `If ${creator} is your organisation's own domain, add it to audit.ownDomains in pv-auditor's config, so that pv-auditor does not take labels with that domain as a sign that other software made the PVC.`
        : "",
    },
    abandonment,
    evidence: [shownBy, doubt],
  };
}

/**
 * Checks whether the software that created a PVC may still need it. The returned `doubt` says why it may. `doubt` is
 * absent only if what the audit read proves that the software cannot need the PVC.
 */
function lookForCreator(
  claim: Claim,
  clusterIndex: ClusterIndex,
  creatorMarks: readonly CreatorMark[],
): { doubt?: string; abandonment?: string } {
  const { customKinds, forbidden = [] } = clusterIndex.inventory;
  const owners = objectsNamedBy(claim, clusterIndex, namesInLabels(claim));
  if (owners.length > 0)
    return { doubt: `The PVC's labels name ${formatList(owners.map(nameOf))}, which still exists.` };
  const wish = creatorMarks.find(({ asksToStay }) => asksToStay);
  if (wish) return { doubt: `Someone asked that the PVC be kept, with ${wish.text}.` };
  if (!isStatefulSetClaim(claim))
    return {
      doubt:
        "No StatefulSet made the PVC. Software that makes PVCs itself may run outside the cluster, so an audit cannot show that it is gone.",
    };

  const installed = installedKindsIn(clusterIndex);
  const groups = new Set(
    installed.flatMap((kind) => (creatorMarks.some((mark) => couldBelongTo(mark, kind)) ? kind.group : [])),
  );
  const theirs = objectsMeantBy(claim, clusterIndex).filter(({ group }) => groups.has(group));
  if (theirs.length > 0)
    return { doubt: `The PVC seems to belong to ${formatList(theirs.map(nameOf))}, which still exists.` };

  // If a PVC's creator mark only resembles an installed API group, that group is searched for the PVC's owner. Finding
  // no owner there proves nothing, because the mark could belong to other software.
  const isEveryMarkKnown = creatorMarks.every((mark) => installed.some((kind) => surelyBelongsTo(mark, kind)));
  if (!isEveryMarkKnown && groups.size > 0)
    return {
      doubt: `The cluster still has resource types from ${formatList([...groups])}, so the software that made the PVC may still be installed.`,
    };
  if (!isEveryMarkKnown && !customKinds)
    return {
      doubt:
        "Saved files cannot show whether the software that made the PVC is gone. Only a live audit of the cluster can.",
    };
  const unread = forbidden.filter(
    (kind) => groups.has(kind.group) || (!isEveryMarkKnown && kind.group && !isUnrelatedKind(kind)),
  );
  if (unread.length > 0)
    return {
      doubt: `The software that made the PVC may still have an object among the cluster's ${formatList(unread.map(resourceName))}, which could not be listed.`,
    };
  if (groups.size === 0)
    return {
      abandonment: `the software that made it is gone: a StatefulSet made the PVC, the cluster serves no API group that matches ${creatorMarks[0]?.creator}, and no custom object is named by the PVC's labels`,
    };

  const abandonment = `its operator is still installed, but no object of ${formatList([...groups])} that was read is named by the PVC's labels`;
  const undumped = customKinds ? [] : [...groups].filter((group) => !dumpedGroupsIn(clusterIndex).has(group));
  if (undumped.length === 0) return { abandonment };
  return {
    abandonment,
    doubt: `The cluster dump (the saved files that were audited) has no object of a resource type from ${formatList(undumped)}, but such objects may exist in the cluster. Audit the live cluster to check.`,
  };
}

/**
 * Returns the custom resource kinds that a cluster serves. For a dump, returns the kinds that have a
 * CustomResourceDefinition or an object in the dump.
 */
const installedKindsIn = memoize(({ inventory }: ClusterIndex): Pick<Resource, "group" | "kind">[] => {
  const { customKinds, definedKinds = [], customObjects = [] } = inventory;
  const kinds = customKinds ?? [...definedKinds, ...customObjects];
  return [...new Map(kinds.map((kind) => [kindKey(kind), kind])).values()];
});

const dumpedGroupsIn = memoize(
  ({ inventory }: ClusterIndex) => new Set(inventory.customObjects?.map(({ group }) => group)),
);

/** Returns the custom objects, in any namespace, whose name or uid appears in a PVC's name, labels or annotations. */
function objectsMeantBy(claim: Claim, clusterIndex: ClusterIndex): CustomObject[] {
  const values = [...Object.values(claim.labels), ...Object.values(claim.annotations)];
  const words = [claim.name, ...values.filter(({ length }) => length < 300)].flatMap((text) => [
    text,
    ...text.split(/[^\w-]/),
  ]);
  const { namespace } = claim;
  const elsewhere = [...words, ...namesInLabels(claim)].flatMap((word) => clusterIndex.traits.withoutOwnClaims(word));
  // Parts of a name are looked up only in the PVC's own namespace and among cluster-scoped objects. A short part is too
  // common to identify an object in another namespace.
  const nearby = words
    .flatMap(runsOfParts)
    .flatMap((name) =>
      [namespace, ""].flatMap((within) => clusterIndex.customObjects.get({ namespace: within, name })),
    );
  return [...new Set([...elsewhere, ...nearby])];
}

/** Every run of a name's dash-separated parts: `a-b-c` gives `a`, `a-b`, `a-b-c`, `b`, `b-c` and `c`. */
function runsOfParts(name: string): string[] {
  const parts = name.split("-");
  return parts.flatMap((_, from) => parts.slice(from).map((_, more) => parts.slice(from, from + more + 1).join("-")));
}

/**
 * Returns the custom objects in the PVC's namespace that the PVC's labels name. Objects that have finished running,
 * such as a completed pipeline run, are left out.
 */
export const liveObjectsNamedBy = (claim: Claim, clusterIndex: ClusterIndex): CustomObject[] =>
  objectsNamedBy(claim, clusterIndex, namesInLabels(claim)).filter(({ finished }) => !finished);
