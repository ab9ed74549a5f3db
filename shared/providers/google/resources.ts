import type { Disk, Labels, Snapshot } from "../../model/inventory.ts";
import { shortName } from "../../model/names.ts";
import { isObject, numberOf, optionalNumber, required, textsIn, timeOf } from "../../util/fields.ts";
import { excerpt } from "../../util/text.ts";
import { idIn, regionOfGoogleZone } from "./ids.ts";

// The API and gcloud give the same objects, so these parsers handle live reads and files. Numbers come as strings.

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
  /** A list, or in an aggregated list one for each zone and region. */
  items?: unknown[] | Record<string, { disks?: unknown[]; snapshots?: unknown[]; warning?: Warning }>;
  warning?: Warning;
  unreachables?: string[];
  nextPageToken?: string;
}

type Warning = { code?: string };

export const itemsOfPage = ({ items = [] }: Page): unknown[] =>
  Array.isArray(items) ? items : Object.values(items).flatMap((scope) => scope?.disks ?? scope?.snapshots ?? []);

/** The zones and regions that a page says it could not cover. They are unread, and not empty. */
export function unreachableIn({ items, warning, unreachables = [] }: Page): string[] {
  const isTrouble = (found: Warning | undefined): boolean => Boolean(found && found.code !== "NO_RESULTS_ON_PAGE");
  const scopes = Object.entries(isObject(items) ? items : {}).filter(([, scope]) => isTrouble(scope?.warning));
  const names = [...unreachables, ...scopes.map(([name]) => name)];
  return [...new Set(names.length === 0 && isTrouble(warning) ? [`some of it (${warning?.code})`] : names)].map(
    (name) => excerpt(String(name)),
  );
}

/** Drivers and Velero write JSON in the description, since a label cannot hold most names. */
export function factsIn(description: string | undefined): Labels {
  try {
    return textsIn(JSON.parse(description ?? ""));
  } catch {
    return {};
  }
}

/** The fields that a safety snapshot's description holds. */
export function noteIn(description: string): Record<string, unknown> {
  try {
    return JSON.parse(description)["pv-auditor"] ?? {};
  } catch {
    return {};
  }
}

/** YAML from some tools gives the 64-bit id as a number, which has then lost its last digits. */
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

/** The fields that show a disk to have been attached, or to have been made with data on it. */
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
 * What it takes to restore a disk: the old disk's id, which gives the new disk's zone and name, and the request body.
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
    // Some disk types report an IOPS or throughput that Google derives, and rejects if it is given on a create.
    provisionedIops: /^(pd-extreme|hyperdisk-(balanced|extreme))/.test(type) ? raw.provisionedIops : undefined,
    provisionedThroughput: /^hyperdisk-(balanced|throughput|ml)/.test(type) ? raw.provisionedThroughput : undefined,
    // A disk names the version of its key, and a new one must name the key.
    diskEncryptionKey: kmsKeyName
      ? { kmsKeyName: kmsKeyName.replace(/\/cryptoKeyVersions\/.*/, ""), kmsKeyServiceAccount }
      : undefined,
  };
  return { id, body };
}
