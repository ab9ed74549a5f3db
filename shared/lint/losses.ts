import { HELM_POLICY } from "../audit/knowledge/marks.ts";
import { helmReleaseOf } from "../audit/origins.ts";
import { excerpt } from "../audit/words.ts";
import { isCustomGroup } from "../kubernetes/kinds.ts";
import { retainField } from "../kubernetes/metadata.ts";
import type { KnownClass } from "./classes.ts";
import { valueAt } from "./manifests.ts";
import type { Check, Fault } from "./problem.ts";
import { claimsIn } from "./templates.ts";

// The checks for data that would be lost.

const POLICY = "persistentVolumeReclaimPolicy";
export const RETENTION = "persistentVolumeClaimRetentionPolicy";

const ofVolume: Check = function* ({ kind, body, file }, classes) {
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
        ...{ rule: "misplaced-policy", severity: "error", at: [...at, ...misplaced.split(".")] },
        message: `A claim has no ${excerpt(misplaced)}, so Kubernetes drops this Retain, and the volume takes its class's policy.`,
        remedy: "Remove the field, and name a class that has reclaimPolicy: Retain.",
        corrected: "storageClassName: A-CLASS-THAT-RETAINS",
      };
  }
};

const unlessRetained = (known: KnownClass | undefined): string => (known ? "" : ", unless its class says Retain");

const ofSoleReplica: Check = function* (object, classes) {
  const { body, file } = object;
  const at = ["spec", RETENTION, "whenScaled"];
  if (valueAt(body, at) !== "Delete" || Number(valueAt(body, ["spec", "replicas"]) ?? 1) !== 1) return;
  const known = claimsIn(object)
    .filter((claim) => !claim.at.includes("ephemeral"))
    .map((claim) => classes.get(valueAt(claim.body, ["spec", "storageClassName"]), file))
    .filter((it) => it?.policy !== "Retain");
  if (known.length > 0)
    yield {
      ...{ rule: "deleted-on-scale-down", severity: "error", at },
      message: `Scaling its one replica to zero deletes its claim, and destroys the only copy of the data${unlessRetained(known.find(Boolean))}.`,
      remedy: "Write whenScaled: Retain.",
      corrected: "whenScaled: Retain",
    };
};

const ofRelease: Check = function* (object, classes): Generator<Fault> {
  const { kind, body, file, annotations, isFromHelm } = object;
  if (kind !== "PersistentVolumeClaim" || !(isFromHelm || helmReleaseOf(object) !== undefined)) return;
  const className = valueAt(body, ["spec", "storageClassName"]);
  // A claim for a volume that was made by hand follows that volume's policy.
  const isStatic = className === "" || valueAt(body, ["spec", "volumeName"]);
  if (isStatic || "helm.sh/hook" in annotations || annotations[HELM_POLICY]?.trim().toLowerCase() === "keep") return;
  const known = classes.get(className, file);
  if (known?.policy !== "Retain")
    yield {
      ...{ rule: "destroyed-on-uninstall", severity: known ? "warning" : "note", at: ["spec", "storageClassName"] },
      message: `helm uninstall deletes this claim, and destroys its data${known ? `, since class ${excerpt(known.name)} says Delete` : unlessRetained(known)}.`,
      remedy: `If the data must outlive the release, add the annotation ${HELM_POLICY}: keep.`,
      corrected: `${HELM_POLICY}: keep`,
    };
};

export const LOSSES: readonly Check[] = [ofVolume, ofClass, ofClaims, ofSoleReplica, ofRelease];
