import type { Disk, Labels, Snapshot } from "../../model/inventory.ts";
import { shortName } from "../../model/names.ts";
import { isObject, numberOf, optionalNumber, required, textsIn, timeOf } from "../../util/fields.ts";
import { excerpt } from "../../util/text.ts";
import { DASHED, DASHED_KEEP } from "../marks.ts";
import { idIn, machineIn, normalised } from "./volumes.ts";

export interface AzureResource {
  id?: string;
  location?: string;
  zones?: string[] | null;
  extendedLocation?: object;
  sku?: { name?: string };
  tags?: Labels | null;
  properties?: Record<string, unknown>;
}

type Field = <Value = string>(name: string) => Value | undefined;

/**
 * Returns a case-insensitive getter for an Azure resource's fields. Azure's API nests most fields under `properties`,
 * while the `az` CLI prints them at the top level, and their capitalisation varies.
 */
function fieldsOf(raw: object): Field {
  const { properties } = raw as AzureResource;
  const entries = Object.entries({ ...raw, ...(isObject(properties) && properties) });
  const byName = new Map<string, unknown>(entries.map(([name, value]) => [name.toLowerCase(), value]));
  return (name) => (byName.get(name.toLowerCase()) ?? undefined) as never;
}

const OWN_TAGS = [DASHED_KEEP.key, DASHED_KEEP.noteKey, ...Object.values(DASHED)];

/** Reads a resource's tags. Azure ignores the case of a key, so the keys that pv-auditor looks for are lower-cased. */
const tagsOf = ({ tags }: AzureResource): Labels =>
  Object.fromEntries(
    Object.entries(textsIn(tags)).map(([key, value]) => {
      const lower = key.toLowerCase();
      return [
        OWN_TAGS.includes(lower) || /^(k8s-azure|kubernetes\.io)-|^(created-by|source_volume_id)$/.test(lower)
          ? lower
          : key,
        value,
      ];
    }),
  );

const regionOf = ({ location }: AzureResource): string =>
  String(required(location, "location")).toLowerCase().replaceAll(" ", "");

export const hasOwnSpeeds = (type: string): boolean => /^(PremiumV2|UltraSSD)_/.test(type);

/**
 * An Azure management lock. Its id is the id of the locked resource, followed by a path that ends in the lock's name.
 */
export interface Lock {
  id: string;
  properties?: { level?: "CanNotDelete" | "ReadOnly" };
}

const lockedBy = ({ id }: Lock): string =>
  normalised(id).replace(/\/providers\/microsoft\.authorization\/locks\/[^/]+$/, "");

export const lockOver = (id: string, locks: readonly Lock[]): Lock | undefined =>
  locks.find((lock) => `${id}/`.startsWith(`${lockedBy(lock)}/`));

/**
 * Returns "has the lock NAME" if an Azure lock is set directly on a disk or snapshot, which shows that someone wants to
 * keep it. Locks inherited from a resource group or subscription are ignored here. They block deletion too, but do not
 * show that this particular resource is wanted.
 */
function whyKept(id: string, locks: readonly Lock[]): string | undefined {
  const own = locks.find((lock) => lockedBy(lock) === id);
  return own && `has the lock ${excerpt(shortName(own.id))}`;
}

export function toDisk(raw: AzureResource, locks: readonly Lock[] = []): Disk {
  const field = fieldsOf(raw);
  const id = required(idIn(raw.id), "id");
  const region = regionOf(raw);
  const type = String(required(raw.sku?.name, "sku"));
  const shares = field<{ vmUri?: string }[]>("shareInfo")?.map(({ vmUri }) => vmUri ?? "") ?? [];
  const machines = [field("managedBy") || [], field<string[]>("managedByExtended") ?? [], shares].flat();
  const provisioning = field("provisioningState") ?? "Succeeded";
  const changedOwner = field("LastOwnershipUpdateTime");
  return {
    id,
    region,
    type,
    uid: field("uniqueId"),
    zone: raw.zones?.[0] ? `${region}-${raw.zones[0]}` : region,
    sizeGiB: numberOf(field("diskSizeGB"), "diskSizeGB"),
    iops: hasOwnSpeeds(type) ? optionalNumber(field("diskIOPSReadWrite"), "diskIOPSReadWrite") : undefined,
    throughput: hasOwnSpeeds(type) ? optionalNumber(field("diskMBpsReadWrite"), "diskMBpsReadWrite") : undefined,
    tier: field("tier"),
    sourceSnapshot: idIn(fieldsOf(field<object>("creationData") ?? {})("sourceResourceId")),
    state: provisioning === "Succeeded" ? String(required(field("diskState"), "diskState")) : provisioning,
    createdAt: timeOf(field("timeCreated"), "timeCreated"),
    detachedAt: changedOwner ? timeOf(changedOwner, "LastOwnershipUpdateTime") : undefined,
    attachedTo: [...new Set(machines.map((machine) => machineIn(machine) || null))],
    managed: false,
    encrypted: Boolean(field<{ diskEncryptionSetId?: string }>("encryption")?.diskEncryptionSetId) || undefined,
    keptBecause: whyKept(id, locks),
    undeletable: whyUndeletable(field, lockOver(id, locks)),
    tags: tagsOf(raw),
  };
}

function whyUndeletable(field: Field, lock: Lock | undefined): string | undefined {
  if (lock) return `is under the lock ${excerpt(shortName(lock.id))}`;
  if (field<{ enabled?: boolean }>("encryptionSettingsCollection")?.enabled)
    return "has Azure Disk Encryption, whose settings a restore would not bring back";
  return field("osType") || field("securityProfile")
    ? "is an operating system disk, and would be restored only as a data disk"
    : undefined;
}

/**
 * Returns an Azure snapshot's state. A provisioningState of `Succeeded` means only that the snapshot exists. For
 * Premium SSD v2 and Ultra disks the data is copied afterwards, so the copy's progress is checked too.
 */
function snapshotState(field: Field): string {
  const provisioning = String(required(field("provisioningState"), "provisioningState"));
  if (field("copyCompletionError")) return "CopyFailed";
  const isCopying =
    Number(field("completionPercent") ?? 100) < 100 ||
    ["Pending", "InstantAccess"].includes(field("snapshotAccessState") ?? "");
  return provisioning === "Succeeded" && isCopying ? "Copying" : provisioning;
}

export function toSnapshot(raw: AzureResource, locks: readonly Lock[] = []): Snapshot {
  const id = required(idIn(raw.id), "id");
  const field = fieldsOf(raw);
  const source = fieldsOf(field<object>("creationData") ?? {});
  const state = snapshotState(field);
  const sku = raw.sku?.name ?? "";
  return {
    id,
    keptBecause: whyKept(id, locks),
    region: regionOf(raw),
    diskId: idIn(source("sourceResourceId")),
    diskUid: source("sourceUniqueId"),
    sizeGiB: state === "Succeeded" ? numberOf(field("diskSizeGB"), "diskSizeGB") : Number(field("diskSizeGB") ?? 0),
    state,
    archived: false,
    type: sku.startsWith("Premium") && !field("incremental") ? `snapshot-${sku}` : undefined,
    createdAt: timeOf(field("timeCreated"), "timeCreated"),
    tags: tagsOf(raw),
  };
}

/** The disk properties that are copied unchanged when the disk is restored. */
const SETTINGS = [
  "diskSizeGB",
  "tier",
  "encryption",
  "maxShares",
  "burstingEnabled",
  "diskAccessId",
  "networkAccessPolicy",
  "publicNetworkAccess",
  "dataAccessAuthMode",
  "optimizedForFrequentAttach",
];
const SPEEDS = ["diskIOPSReadWrite", "diskMBpsReadWrite"];

/**
 * The data needed to restore an Azure disk: the request body that creates it, and the deleted disk's id, from which the
 * new disk's resource group and name are derived.
 */
export interface AzureRecipe {
  id: string;
  body: AzureResource;
}

export function recipeOf(raw: AzureResource, { id, type }: Pick<Disk, "id" | "type">): AzureRecipe {
  const field = fieldsOf(raw);
  const { logicalSectorSize, performancePlus } = field<Record<string, unknown>>("creationData") ?? {};
  // Only some disk types accept IOPS and throughput. The others report them, but Azure rejects them on a create.
  const names = hasOwnSpeeds(type) ? [...SETTINGS, ...SPEEDS] : SETTINGS;
  const properties = {
    ...Object.fromEntries(names.map((name) => [name, field(name)])),
    creationData: { logicalSectorSize, performancePlus },
  };
  const { location, zones, extendedLocation, tags } = raw;
  return { id, body: { location, zones, extendedLocation, tags, sku: { name: type }, properties } };
}
