import { isDeepStrictEqual } from "node:util";
import { type CloudSnapshot, cloudDisk, cloudSnapshot, type SafetyNote } from "../../model/cloud-rules.ts";
import { shortName } from "../../model/names.ts";
import type { WriteOptions } from "../../model/writes.ts";
import { RefusedError } from "../../util/errors.ts";
import { DASHED } from "../marks.ts";
import type { DiskRecipe, Disks, DrillNames, DrillPlace, LiveDisk } from "../provider.ts";
import { explainForStep, ignoreIfGone, nameForCopy, WATCH_MS } from "../rest.ts";
import type { Manager } from "./api.ts";
import {
  type AzureRecipe,
  type AzureResource,
  type Lock,
  lockOver,
  recipeOf,
  toDisk,
  toSnapshot,
} from "./resources.ts";
import { AZURE_RULES, BY_DRIVER, CREATED_FOR } from "./rules.ts";
import { groupIn, idIn, regionOfZone } from "./volumes.ts";

const LIMITS = { tags: 50, tagValue: 256 };
const TAGS_WRITE = "Microsoft.Resources/tags/write";
/**
 * The Azure permissions that are needed on a snapshot's resource group in order to create a disk from the snapshot. The
 * new disk's resource group needs its own permissions too.
 */
const TO_COPY_SNAPSHOT = ["Microsoft.Compute/disks/beginGetAccess/action", "Microsoft.Compute/snapshots/read"];

const idOf = (group: string, type: "disks" | "snapshots", name: string): string =>
  `${group}/providers/microsoft.compute/${type}/${name}`;
const permissionOn = (id: string, verb: string): string => `Microsoft.Compute/${id.split("/").at(-2)}/${verb}`;

function liveDisk(raw: AzureResource): LiveDisk {
  const disk = toDisk(raw);
  return { ...cloudDisk(disk, AZURE_RULES), recipe: recipeOf(raw, disk) };
}

const liveSnapshot = (raw: AzureResource): CloudSnapshot => cloudSnapshot(toSnapshot(raw), AZURE_RULES);

/**
 * Reads and changes Azure disks and snapshots. A new resource's name is derived from the id of the action that creates
 * it, so a retry finds the existing resource and does not create a duplicate.
 */
export class AzureDisks implements Disks {
  readonly #subscription: string;
  readonly #snapshotGroup: string;
  readonly #api: Manager;

  constructor(subscription: string, snapshotGroup: string, api: Manager) {
    this.#subscription = subscription;
    this.#snapshotGroup = `${subscription}/resourcegroups/${snapshotGroup.toLowerCase()}`;
    this.#api = api;
  }

  #get<Raw = AzureResource>(id: string, permission = permissionOn(id, "read")): Promise<Raw | undefined> {
    return this.#api.call<Raw>("GET", id).catch(ignoreIfGone).catch(explainForStep(permission));
  }

  #group(id: string): Promise<{ managedBy?: string } | undefined> {
    return this.#get(id, "Microsoft.Resources/subscriptions/resourceGroups/read");
  }

  #list(type: "disks" | "snapshots"): Promise<AzureResource[]> {
    return this.#api
      .list<AzureResource>(`${this.#subscription}/providers/Microsoft.Compute/${type}`)
      .catch(explainForStep(`Microsoft.Compute/${type}/read`));
  }

  #locks(): Promise<Lock[]> {
    return this.#api.locks(this.#subscription).catch(explainForStep("Microsoft.Authorization/locks/read"));
  }

  #snapshotId(actionId: string): string {
    return idOf(this.#snapshotGroup, "snapshots", `pv-auditor-${actionId}`);
  }

  async disk(id: string, uid?: string): Promise<LiveDisk | undefined> {
    const raw = await this.#get(id);
    const disk = raw && liveDisk(raw);
    return (uid ?? disk?.uid) === disk?.uid ? disk : undefined;
  }

  async snapshot(id: string): Promise<CloudSnapshot | undefined> {
    const raw = id ? await this.#get(id) : undefined;
    return raw && liveSnapshot(raw);
  }

  async safetySnapshots(diskId: string, actionId?: string, knownId?: string): Promise<CloudSnapshot[]> {
    // If the action saved its snapshot's id (`knownId`), that id is used. An id computed now could be wrong, because
    // the configured resource group for snapshots may have changed since the action ran.
    const found = actionId
      ? [await this.snapshot(knownId ?? this.#snapshotId(actionId))]
      : (await this.#list("snapshots")).map(liveSnapshot);
    return found.filter(
      (it): it is CloudSnapshot =>
        it?.diskId === diskId &&
        DASHED.action in it.tags &&
        (actionId ?? it.tags[DASHED.action]) === it.tags[DASHED.action] &&
        it.state !== "Deleting",
    );
  }

  async restoredDisks(snapshotId: string, recipe: DiskRecipe): Promise<LiveDisk[]> {
    const sourceOf = ({ properties }: AzureResource): string | undefined =>
      idIn((properties?.creationData as { sourceResourceId?: string })?.sourceResourceId);
    return (await this.#list("disks"))
      .filter(
        (raw) =>
          sourceOf(raw) === snapshotId && isDeepStrictEqual(raw.tags ?? {}, (recipe as AzureRecipe).body.tags ?? {}),
      )
      .map(liveDisk);
  }

  /**
   * Never reports a problem with a disk's encryption key. Azure offers no way to check in advance that the disk
   * encryption set may use the key, so only a trial restore can show a problem.
   */
  async keyProblem(): Promise<undefined> {}

  async hasCustomerKey(recipe: DiskRecipe): Promise<boolean> {
    return Boolean(
      ((recipe as AzureRecipe).body.properties?.encryption as { diskEncryptionSetId?: string })?.diskEncryptionSetId,
    );
  }

  /**
   * Checks the resource group that holds pv-auditor's snapshots, and throws if it is unusable. The group must exist and
   * must allow snapshots to be taken and restored. It must not be managed by another resource, such as a cluster,
   * because deleting that resource would delete the snapshots.
   */
  async requireSnapshotGroup(): Promise<void> {
    const name = shortName(this.#snapshotGroup);
    const group = await this.#group(this.#snapshotGroup);
    if (!group)
      throw new RefusedError(
        `there is no resource group ${name} for safety snapshots; create it, or choose another with --snapshot-group or snapshotGroup`,
      );
    if (group.managedBy)
      throw new RefusedError(
        `resource group ${name} belongs to ${shortName(group.managedBy)}, and its snapshots would be deleted along with that resource; name another resource group as the snapshot group`,
      );
    // Refuse a resource group that has a ReadOnly lock, because no snapshot can be taken in it. A CanNotDelete lock is
    // accepted. It only blocks the later removal of expired snapshots, which then fails with a clear error.
    const lock = lockOver(
      this.#snapshotGroup,
      (await this.#locks()).filter(({ properties }) => properties?.level === "ReadOnly"),
    );
    if (lock) throw new RefusedError(`resource group ${name} is under the read-only lock ${shortName(lock.id)}`);
    await this.#api.requirePermissions(this.#snapshotGroup, [
      "Microsoft.Compute/snapshots/write",
      "Microsoft.Compute/snapshots/delete",
      ...TO_COPY_SNAPSHOT,
    ]);
  }

  async takeSnapshot(disk: LiveDisk, note: SafetyNote, { dryRun }: WriteOptions = {}): Promise<string | undefined> {
    if (dryRun) {
      await this.requireSnapshotGroup();
      await this.#api.requirePermissions(
        groupIn(disk.id),
        ["write", "beginGetAccess/action"].map((verb) => permissionOn(disk.id, verb)),
      );
      return undefined;
    }
    const {
      location,
      extendedLocation,
      properties: { encryption, networkAccessPolicy, publicNetworkAccess, diskAccessId } = {},
    } = (disk.recipe as AzureRecipe).body;
    // The snapshot's tags record enough to restore the disk by hand. The disk's own tags are not copied, so that no
    // other tool mistakes the snapshot for one that it manages.
    const facts = {
      format: 1,
      ...note,
      zone: disk.zone,
      type: disk.type,
      iops: disk.iops,
      throughput: disk.throughput,
    };
    const tags = Object.entries(facts).flatMap(([key, value]) =>
      value ? [[`pv-auditor-${key}`, String(value).slice(0, LIMITS.tagValue)]] : [],
    );
    return this.#put(this.#snapshotId(note.action), {
      location,
      extendedLocation,
      tags: Object.fromEntries(tags),
      // The snapshot gets the same network restrictions as the disk. The snapshot is incremental, because Premium SSD
      // v2 and Ultra disks support only incremental snapshots.
      properties: {
        incremental: true,
        encryption,
        networkAccessPolicy,
        publicNetworkAccess,
        diskAccessId,
        creationData: { createOption: "Copy", sourceResourceId: disk.id },
      },
    });
  }

  /** Creates a resource unless it exists, because a PUT would overwrite an existing one. */
  async #put(id: string, body: AzureResource): Promise<string> {
    if (!(await this.#get(id)))
      await this.#api.write("PUT", id, body, WATCH_MS.briefly).catch(explainForStep(permissionOn(id, "write")));
    return id;
  }

  async createDisk(
    recipe: DiskRecipe,
    snapshotId: string,
    token: string,
    { dryRun }: WriteOptions = {},
  ): Promise<string | undefined> {
    const { id: oldId, body } = recipe as AzureRecipe;
    // The restored disk goes in the original disk's resource group, where the cluster's CSI driver is allowed to attach
    // it. If that group was deleted with the cluster, the snapshot's resource group is used instead.
    const group = (await this.#group(groupIn(oldId))) ? groupIn(oldId) : groupIn(snapshotId);
    if (dryRun) {
      await this.#api.requirePermissions(group, [permissionOn(oldId, "write")]);
      await this.#api.requirePermissions(snapshotId ? groupIn(snapshotId) : this.#snapshotGroup, TO_COPY_SNAPSHOT);
      return undefined;
    }
    const creationData = {
      ...(body.properties?.creationData as object),
      createOption: "Copy",
      sourceResourceId: snapshotId,
    };
    return this.#put(idOf(group, "disks", nameForCopy(shortName(oldId), token)), {
      ...body,
      properties: { ...body.properties, creationData },
    });
  }

  async createTrialDisk(recipe: DiskRecipe, snapshotId: string, actionId: string): Promise<string> {
    const { id, body } = recipe as AzureRecipe;
    const tags = {
      ...Object.fromEntries(Object.entries(body.tags ?? {}).slice(0, LIMITS.tags - 1)),
      [DASHED.trial]: actionId,
    };
    return (await this.createDisk({ id, body: { ...body, tags } }, snapshotId, `${actionId}-trial`)) ?? "";
  }

  createDrillDisk({ id, volume, namespace, claim }: DrillNames, { zone, machine, key }: DrillPlace): Promise<string> {
    const names = { "pv-name": volume, "pvc-name": claim, "pvc-namespace": namespace };
    return this.#put(idOf(machine ? groupIn(machine) : this.#snapshotGroup, "disks", volume), {
      location: regionOfZone(zone),
      zones: zone.match(/(?<=-)\d$/) ?? undefined,
      sku: { name: "StandardSSD_LRS" },
      tags: {
        ...BY_DRIVER,
        ...Object.fromEntries(Object.entries(names).map(([name, value]) => [`${CREATED_FOR}-${name}`, value])),
        [DASHED.drill]: id,
      },
      properties: {
        diskSizeGB: 1,
        creationData: { createOption: "Empty" },
        encryption: key && { type: "EncryptionAtRestWithCustomerKey", diskEncryptionSetId: key },
      },
    });
  }

  async madeByDrill(drillId: string): Promise<{ disks: LiveDisk[]; snapshots: CloudSnapshot[] }> {
    const [disks, snapshots] = await Promise.all([this.#list("disks"), this.#list("snapshots")]);
    return {
      disks: disks.filter(({ tags }) => tags?.[DASHED.drill] === drillId).map(liveDisk),
      snapshots: snapshots.filter(({ tags }) => tags?.[DASHED.action] === drillId).map(liveSnapshot),
    };
  }

  async deleteDisk(id: string, { dryRun, uid }: WriteOptions & { uid?: string } = {}): Promise<void> {
    if (dryRun) return this.#requireDeletable(id);
    // Just before deleting, check that the disk still has the same uid and has no pv-auditor-keep tag. Azure cannot
    // enforce this for us: its delete call takes no precondition, and its roles cannot depend on a disk's tags.
    const disk = await this.disk(id, uid);
    if (disk && uid && AZURE_RULES.keep.key in disk.tags)
      throw new RefusedError(`disk ${id} is now marked ${AZURE_RULES.keep.key}`);
    if (disk) await this.#delete(id, WATCH_MS.briefly);
  }

  async #requireDeletable(id: string): Promise<void> {
    await this.#api.requirePermissions(groupIn(id), [permissionOn(id, "delete")]);
    const lock = lockOver(id, await this.#locks());
    if (lock) throw new RefusedError(`disk ${id} is under the lock ${shortName(lock.id)}`);
    const owner = (await this.#group(groupIn(id)))?.managedBy;
    if (!owner || !/managedclusters/i.test(owner)) return;
    type Cluster = { properties?: { nodeResourceGroupProfile?: { restrictionLevel?: string } } };
    const cluster = await this.#get<Cluster>(owner, "Microsoft.ContainerService/managedClusters/read");
    if (cluster?.properties?.nodeResourceGroupProfile?.restrictionLevel === "ReadOnly")
      throw new RefusedError(
        `cluster ${shortName(owner)} has locked down its node resource group, where only AKS may delete or restore a disk`,
      );
  }

  async deleteSnapshot(id: string): Promise<void> {
    // Waits until the snapshot's deletion has finished, because no later step checks that the snapshot is gone.
    if ((await this.#delete(id, WATCH_MS.toItsEnd)) === false)
      throw new Error(`the delete of ${id} was started, but Azure did not confirm in time that it finished`);
  }

  #delete(id: string, watchMs: number): Promise<boolean | undefined> {
    return this.#api
      .write("DELETE", id, undefined, watchMs)
      .catch(ignoreIfGone)
      .catch(explainForStep(permissionOn(id, "delete")));
  }

  markKept(id: string, note?: string, options?: WriteOptions): Promise<void> {
    const { key, noteKey } = AZURE_RULES.keep;
    return this.#retag(id, "Merge", { [key]: "true", ...(note && { [noteKey]: note }) }, options);
  }

  async unmark(id: string, options?: WriteOptions): Promise<void> {
    const { key, noteKey } = AZURE_RULES.keep;
    const marks = Object.entries((await this.#get(id))?.tags ?? {}).filter(([name]) =>
      [key, noteKey].includes(name.toLowerCase()),
    );
    return this.#retag(id, "Delete", Object.fromEntries(marks), options);
  }

  /**
   * Changes tags through the Tags API, which touches only the tags given. Updating the disk itself would replace all
   * its tags.
   */
  async #retag(id: string, operation: "Merge" | "Delete", tags: object, { dryRun }: WriteOptions = {}): Promise<void> {
    if (dryRun) return this.#api.requirePermissions(groupIn(id), [TAGS_WRITE]);
    await this.#api
      .write(
        "PATCH",
        `${id}/providers/Microsoft.Resources/tags/default`,
        { operation, properties: { tags } },
        WATCH_MS.briefly,
      )
      .catch(explainForStep(TAGS_WRITE));
  }
}
