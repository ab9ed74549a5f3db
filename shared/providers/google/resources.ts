import type { Disk, Labels, Snapshot } from "../../model/inventory.ts";
import { shortName } from "../../model/names.ts";
import { isObject, numberOf, optionalNumber, required, textsIn, timeOf } from "../../util/fields.ts";
import { excerpt } from "../../util/text.ts";
import { idIn, regionOfGoogleZone } from "./ids.ts";

// Google's API and gcloud return the same objects, so these parsers handle both live reads and saved files. Both
// sources encode numbers as strings.

interface Resource {
  id?: string;
  name?: string;
  selfLink?: string;
  status?: string;
  creationTimestamp?: string;
  description?: string;
  labels?: Labels;
  labelFingerprint?: string;
}

/** The disk fields that are copied unchanged when the disk is restored. */
const SETTINGS = [
  "sizeGb",
  "description",
  "labels",
  "replicaZones",
  "accessMode",
  "storagePool",
  "enableConfidentialCompute",
  "physicalBlockSizeBytes",
  "resourcePolicies",
] as const;

export interface GoogleDisk
  extends Resource,
    Partial<Record<Exclude<(typeof SETTINGS)[number], keyof Resource>, unknown>> {
  type?: string;
  provisionedIops?: string;
  provisionedThroughput?: string;
  users?: string[];
  lastAttachTimestamp?: string;
  lastDetachTimestamp?: string;
  sourceSnapshot?: string;
  diskEncryptionKey?: { kmsKeyName?: string; kmsKeyServiceAccount?: string; sha256?: string };
  asyncPrimaryDisk?: object;
  asyncSecondaryDisks?: object;
}

export interface GoogleSnapshot extends Resource {
  sourceDisk?: string;
  sourceDiskId?: string;
  diskSizeGb?: string;
  snapshotType?: string;
  storageLocations?: string[];
}

export interface Page {
  kind?: string;
  /**
   * The disks or snapshots on this page. A plain list returns them as an array. Google's aggregated list returns an
   * object, with an entry for each zone and region.
   */
  items?: unknown[] | Record<string, { disks?: unknown[]; snapshots?: unknown[]; warning?: Warning }>;
  warning?: Warning;
  unreachables?: string[];
  nextPageToken?: string;
}

type Warning = { code?: string };

export const itemsOfPage = ({ items = [] }: Page): unknown[] =>
  Array.isArray(items) ? items : Object.values(items).flatMap((scope) => scope?.disks ?? scope?.snapshots ?? []);

/** Returns the zones and regions that Google says it could not list. They must be treated as unread, not as empty. */
export function unreachableIn({ items, warning, unreachables = [] }: Page): string[] {
  const isTrouble = (found: Warning | undefined): boolean => Boolean(found && found.code !== "NO_RESULTS_ON_PAGE");
  const scopes = Object.entries(isObject(items) ? items : {}).filter(([, scope]) => isTrouble(scope?.warning));
  const names = [...unreachables, ...scopes.map(([name]) => name)];
  return [
    ...new Set(names.length === 0 && isTrouble(warning) ? [`some zones or regions (${warning?.code})`] : names),
  ].map((name) => excerpt(String(name)));
}

/**
 * Parses the JSON that CSI drivers and Velero store in a Google disk's or snapshot's description. They use the
 * description because Google's labels cannot hold most Kubernetes names.
 */
export function factsIn(description: string | undefined): Labels {
  try {
    return textsIn(JSON.parse(description ?? ""));
  } catch {
    return {};
  }
}

/** Parses the JSON fields that pv-auditor wrote in the description of a snapshot that it took before a delete. */
export function noteIn(description: string): Record<string, unknown> {
  try {
    return JSON.parse(description)["pv-auditor"] ?? {};
  } catch {
    return {};
  }
}

/**
 * Accepts a Google resource's 64-bit id only as a string. Some tools write the id to YAML as a number, which loses its
 * last digits when parsed.
 */
const uidOf = (id: unknown): string | undefined => (typeof id === "string" ? id : undefined);

export function toDisk(raw: GoogleDisk): Disk {
  const id = required(idIn(raw.selfLink), "selfLink");
  const [, , kind, zone = ""] = id.split("/");
  const type = shortName(String(required(raw.type, "type")));
  const tags = textsIn(raw.labels);
  return {
    id,
    uid: uidOf(raw.id),
    region: required(regionOfGoogleZone(zone), "region in its selfLink"),
    zone,
    type: kind === "regions" && type.startsWith("pd-") ? `${type}-regional` : type,
    sizeGiB: numberOf(raw.sizeGb, "sizeGb"),
    iops: optionalNumber(raw.provisionedIops, "provisionedIops"),
    throughput: optionalNumber(raw.provisionedThroughput, "provisionedThroughput"),
    state: String(required(raw.status, "status")),
    createdAt: timeOf(raw.creationTimestamp, "creationTimestamp"),
    detachedAt: raw.lastDetachTimestamp ? timeOf(raw.lastDetachTimestamp, "lastDetachTimestamp") : undefined,
    attachedTo: (raw.users ?? []).map((user) => idIn(user) ?? null),
    managed: false,
    encrypted: Boolean(raw.diskEncryptionKey?.kmsKeyName) || undefined,
    description: raw.description ? String(raw.description) : undefined,
    sourceSnapshot: idIn(raw.sourceSnapshot),
    isBlank: !SIGNS_OF_DATA.some((field) => field in raw) || undefined,
    keptBecause: isReplicated(raw) ? "is the source or the target of disk replication" : undefined,
    undeletable:
      raw.diskEncryptionKey?.sha256 && !raw.diskEncryptionKey.kmsKeyName
        ? "is encrypted with a customer-supplied key, without which no snapshot of the disk could be restored"
        : undefined,
    tags,
  };
}

const isReplicated = ({ asyncPrimaryDisk, asyncSecondaryDisks }: GoogleDisk): boolean =>
  Boolean(asyncPrimaryDisk) || Object.keys(asyncSecondaryDisks ?? {}).length > 0;

/**
 * The fields whose presence shows that a disk may hold data: either the disk has been attached, or it was created from
 * a source such as a snapshot.
 */
const SIGNS_OF_DATA = [
  "lastAttachTimestamp",
  "lastDetachTimestamp",
  "users",
  "sourceSnapshot",
  "sourceInstantSnapshot",
  "sourceImage",
  "sourceDisk",
  "sourceStorageObject",
];

export const toSnapshot = (raw: GoogleSnapshot): Snapshot => ({
  id: required(idIn(raw.selfLink), "selfLink"),
  region: String(raw.storageLocations?.[0] ?? "global"),
  diskId: idIn(raw.sourceDisk),
  diskUid: uidOf(raw.sourceDiskId),
  // A snapshot has no size until it has begun to upload.
  sizeGiB: raw.status === "READY" ? numberOf(raw.diskSizeGb, "diskSizeGb") : Number(raw.diskSizeGb ?? 0),
  state: String(required(raw.status, "status")),
  archived: raw.snapshotType === "ARCHIVE",
  createdAt: timeOf(raw.creationTimestamp, "creationTimestamp"),
  description: raw.description ? String(raw.description) : undefined,
  tags: textsIn(raw.labels),
});

/**
 * The data needed to restore a Google disk: the request body that creates it, and the deleted disk's id, from which the
 * new disk's zone and name are derived.
 */
export interface GoogleRecipe {
  id: string;
  body: GoogleDisk;
}

export function recipeOf(raw: GoogleDisk, { id, type }: Pick<Disk, "id" | "type">): GoogleRecipe {
  const { kmsKeyName, kmsKeyServiceAccount } = raw.diskEncryptionKey ?? {};
  const body: GoogleDisk = {
    ...Object.fromEntries(SETTINGS.map((name) => [name, raw[name]])),
    type: raw.type,
    // For some disk types, Google calculates the IOPS or throughput itself. It reports those values, but rejects a
    // request to create a disk that specifies them.
    provisionedIops: /^(pd-extreme|hyperdisk-(balanced|extreme))/.test(type) ? raw.provisionedIops : undefined,
    provisionedThroughput: /^hyperdisk-(balanced|throughput|ml)/.test(type) ? raw.provisionedThroughput : undefined,
    // An existing disk reports a specific version of its KMS key, but a create request must name the key without a
    // version.
    diskEncryptionKey: kmsKeyName
      ? { kmsKeyName: kmsKeyName.replace(/\/cryptoKeyVersions\/.*/, ""), kmsKeyServiceAccount }
      : undefined,
  };
  return { id, body };
}
