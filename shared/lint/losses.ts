import { helmReleaseOf } from "../audit/evidence/origins.ts";
import { HELM_POLICY } from "../audit/knowledge/marks.ts";
import { isCustomGroup } from "../kubernetes/objects/kinds.ts";
import { retainField } from "../kubernetes/objects/metadata.ts";
import { excerpt } from "../util/text.ts";
import type { Classes, KnownClass } from "./classes.ts";
import { valueAt, type Written } from "./manifests.ts";
import type { Check } from "./problem.ts";
import { claimsIn } from "./templates.ts";

// The checks for data that would be lost.

const POLICY = "persistentVolumeReclaimPolicy";
export const RETENTION = "persistentVolumeClaimRetentionPolicy";

const ofVolume: Check = function* ({ kind, body, file }, { classes }) {
  if (kind !== "PersistentVolume") return;
  const at = ["spec", POLICY];
  const policy = valueAt(body, at) ?? "Retain";
  if (policy === "Retain") return;
  const className = valueAt(body, ["spec", "storageClassName"]);
  const retaining =
    className && classes.get(className, file)?.policy === "Retain" ? excerpt(String(className)) : undefined;
  const fix = { at, severity: "error", remedy: `Write ${POLICY}: Retain.`, corrected: `${POLICY}: Retain` } as const;
  const misplaced = retainField(body);
  if (policy === "Recycle")
    yield {
      ...fix,
      rule: "recycle-policy",
      message: `Recycle wipes the volume when its claim is deleted${retaining ? `, though class ${retaining} says Retain: only the volume's own policy counts` : ""}.`,
    };
  else if (policy === "Delete" && retaining)
    yield {
      ...fix,
      rule: "policy-mismatch",
      message: `Class ${retaining} says Retain, but the volume says Delete, and the volume decides.`,
    };
  if (misplaced)
    yield {
      ...fix,
      at: misplaced.split("."),
      rule: "misplaced-policy",
      message: `Kubernetes drops ${excerpt(misplaced)}, so the policy is ${excerpt(String(policy))}.`,
    };
};

const ofClass: Check = function* ({ kind, body }) {
  if (kind !== "StorageClass" || body.reclaimPolicy === "Retain") return;
  const fix = {
    severity: "error",
    remedy: "Write reclaimPolicy: Retain, at the top level.",
    corrected: "reclaimPolicy: Retain",
  } as const;
  const misplaced = retainField(body);
  if (body.reclaimPolicy === "Recycle")
    yield {
      ...fix,
      at: ["reclaimPolicy"],
      rule: "recycle-policy",
      message: "Recycle wipes volumes, and Kubernetes refuses it in a class.",
    };
  if (misplaced)
    yield {
      ...fix,
      at: misplaced.split("."),
      rule: "misplaced-policy",
      message: `Kubernetes ignores ${excerpt(misplaced)} in a class, so its volumes get Delete.`,
    };
};

const ofClaims: Check = function* (object) {
  for (const { at, body } of claimsIn(object)) {
    // An operator may have a reclaimPolicy of its own beside a claim's spec, as ClickHouse's does.
    const misplaced = isCustomGroup(object.group)
      ? retainField({ spec: body.spec, [POLICY]: body[POLICY] })
      : retainField(body);
    if (misplaced)
      yield {
        rule: "misplaced-policy",
        severity: "error",
        at: [...at, ...misplaced.split(".")],
        message: `A claim has no ${excerpt(misplaced)}, so Kubernetes drops this Retain, and the volume takes its class's policy.`,
        remedy: "Remove the field, and name a class that has reclaimPolicy: Retain.",
        corrected: "storageClassName: A-CLASS-THAT-RETAINS",
      };
  }
};

const unlessRetained = (known: KnownClass | undefined): string => (known ? "" : ", unless its class says Retain");

/** The class, if it is known, of each lasting claim whose data would go with it. */
const unretained = (object: Written, classes: Classes): (KnownClass | undefined)[] =>
  claimsIn(object)
    .filter((claim) => !claim.at.includes("ephemeral"))
    .map((claim) => classes.get(valueAt(claim.body, ["spec", "storageClassName"]), object.file))
    .filter((known) => known?.policy !== "Retain");

const ofSoleReplica: Check = function* (object, { classes, scalerOf }) {
  const { body } = object;
  const at = ["spec", RETENTION, "whenScaled"];
  if (valueAt(body, at) !== "Delete") return;
  const least = (field: string): unknown => valueAt(scalerOf(object)?.body, ["spec", field]);
  if (Number(valueAt(body, ["spec", "replicas"]) ?? (least("minReplicas") || least("minReplicaCount") || 1)) !== 1)
    return;
  const known = unretained(object, classes);
  if (known.length > 0)
    yield {
      rule: "deleted-on-scale-down",
      severity: "error",
      at,
      message: `Scaling its one replica to zero deletes its claim, and destroys the only copy of the data${unlessRetained(known.find(Boolean))}.`,
      remedy: "Write whenScaled: Retain.",
      corrected: "whenScaled: Retain",
    };
};

const isUninstalled = (object: Written): boolean =>
  (object.isFromHelm || helmReleaseOf(object) !== undefined) &&
  !("helm.sh/hook" in object.annotations) &&
  object.annotations[HELM_POLICY]?.trim().toLowerCase() !== "keep";

const ofReleasesClaim: Check = function* (object, { classes, find }) {
  const { kind, body, file } = object;
  if (kind !== "PersistentVolumeClaim" || !isUninstalled(object)) return;
  const [className, volumeName] = ["storageClassName", "volumeName"].map((field) => valueAt(body, ["spec", field]));
  const fix = {
    rule: "destroyed-on-uninstall",
    remedy: `If the data must outlive the release, add the annotation ${HELM_POLICY}: keep.`,
    corrected: `${HELM_POLICY}: keep`,
  } as const;
  const destroys = "helm uninstall deletes this claim, and destroys its data";
  // A claim for a volume that was made by hand follows that volume's policy.
  if (className === "" || volumeName) {
    if (valueAt(find("PersistentVolume", String(volumeName))?.body, ["spec", POLICY]) === "Delete")
      yield {
        ...fix,
        severity: "warning",
        at: ["spec", "volumeName"],
        message: `${destroys}, since its volume says Delete.`,
      };
    return;
  }
  const known = classes.get(className, file);
  if (known?.policy !== "Retain")
    yield {
      ...fix,
      severity: known ? "warning" : "note",
      at: ["spec", "storageClassName"],
      message: `${destroys}${known ? `, since class ${excerpt(known.name)} says Delete` : unlessRetained(known)}.`,
    };
};

/** It was asked for in so many words, so it is only a note. */
const ofReleasesSet: Check = function* (object, { classes }) {
  const at = ["spec", RETENTION, "whenDeleted"];
  if (valueAt(object.body, at) !== "Delete" || !isUninstalled(object)) return;
  const known = unretained(object, classes);
  if (known.length > 0)
    yield {
      rule: "destroyed-on-uninstall",
      severity: "note",
      at,
      message: `helm uninstall deletes its claims, and destroys their data${unlessRetained(known.find(Boolean))}.`,
      remedy: "If the data must outlive the release, write whenDeleted: Retain.",
      corrected: "whenDeleted: Retain",
    };
};

/** Kubernetes refuses a policy that is misspelt, but only once it is applied. */
const ofSpelling: Check = function* ({ kind, body, annotations }) {
  const at = kind === "PersistentVolume" ? ["spec", POLICY] : kind === "StorageClass" ? ["reclaimPolicy"] : undefined;
  const fault = { rule: "misplaced-policy", severity: "error" } as const;
  const policy = at && valueAt(body, at);
  if (at && policy && !["Retain", "Delete", "Recycle"].includes(String(policy)))
    yield {
      ...fault,
      at,
      message: `${excerpt(String(policy))} is no reclaim policy.`,
      remedy: "Write Retain or Delete, spelt just so.",
      corrected: `${at.at(-1)}: Retain`,
    };
  const key = Object.keys(annotations).find(
    (it) => /^(persistentVolume)?reclaimPolicy$/i.test(it) && annotations[it] === "Retain",
  );
  if (key && kind === "StorageClass" && policy !== "Retain")
    yield {
      ...fault,
      at: ["metadata", "annotations", key],
      message: "An annotation sets no policy, so its volumes get Delete.",
      remedy: "Write reclaimPolicy: Retain, at the top level.",
      corrected: "reclaimPolicy: Retain",
    };
};

export const LOSSES: readonly Check[] = [
  ofVolume,
  ofClass,
  ofClaims,
  ofSpelling,
  ofSoleReplica,
  ofReleasesClaim,
  ofReleasesSet,
];
