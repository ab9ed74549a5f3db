import { isDeepStrictEqual } from "node:util";
import { type CloudSnapshot, cloudDisk, cloudSnapshot, type SafetyNote } from "../../model/cloud-rules.ts";
import type { Labels } from "../../model/inventory.ts";
import { shortName } from "../../model/names.ts";
import type { WriteOptions } from "../../model/writes.ts";
import { RefusedError } from "../../util/errors.ts";
import { hasStatus } from "../../util/http.ts";
import { DASHED } from "../marks.ts";
import type { DiskRecipe, Disks, DrillNames, DrillPlace, LiveDisk } from "../provider.ts";
import { explainForStep, ignoreIfGone, nameForCopy, WATCH_MS } from "../rest.ts";
import type { Compute } from "./api.ts";
import { idIn } from "./ids.ts";
import { type GoogleDisk, type GoogleRecipe, type GoogleSnapshot, recipeOf, toDisk, toSnapshot } from "./resources.ts";
import { CREATED_FOR, GOOGLE_RULES } from "./rules.ts";

const MOST_LABELS = 64;

const parentOf = (id: string): string => id.slice(0, id.lastIndexOf("/"));
const nounOf = (id: string): string => shortName(parentOf(id));

function liveDisk(raw: GoogleDisk): LiveDisk {
  const disk = toDisk(raw);
  return { ...cloudDisk(disk, GOOGLE_RULES), recipe: recipeOf(raw, disk) };
}

const liveSnapshot = (raw: GoogleSnapshot): CloudSnapshot => cloudSnapshot(toSnapshot(raw), GOOGLE_RULES);

/**
 * Reads and changes Google disks and snapshots. A new resource's name is derived from the id of the action that creates
 * it, so a retry finds the existing resource and does not create a duplicate.
 */
export class GoogleDisks implements Disks {
  readonly #project: string;
  readonly #api: Compute;

  constructor(project: string, api: Compute) {
    this.#project = project;
    this.#api = api;
  }

  #get<Raw>(id: string): Promise<Raw | undefined> {
    return this.#api
      .call<Raw>("GET", id)
      .catch(ignoreIfGone)
      .catch(explainForStep(`compute.${nounOf(id)}.get`));
  }

  #listDisks(filter: string): Promise<GoogleDisk[]> {
    return this.#api
      .list<GoogleDisk>(`${this.#project}/aggregated/disks`, filter)
      .catch(explainForStep("compute.disks.list"));
  }

  #snapshotId(actionId: string): string {
    return `${this.#project}/global/snapshots/pv-auditor-${actionId}`;
  }

  async disk(id: string, uid?: string): Promise<LiveDisk | undefined> {
    const raw = await this.#get<GoogleDisk>(id);
    return raw && (uid ?? raw.id) === raw.id ? liveDisk(raw) : undefined;
  }

  async snapshot(id: string): Promise<CloudSnapshot | undefined> {
    const raw = id ? await this.#get<GoogleSnapshot>(id) : undefined;
    return raw && liveSnapshot(raw);
  }

  async safetySnapshots(diskId: string, actionId?: string): Promise<CloudSnapshot[]> {
    const found = actionId
      ? [await this.snapshot(this.#snapshotId(actionId))]
      : (
          await this.#api
            .list<GoogleSnapshot>(`${this.#project}/global/snapshots`, `labels.${DASHED.action}:*`)
            .catch(explainForStep("compute.snapshots.list"))
        ).map(liveSnapshot);
    return found.filter(
      (it): it is CloudSnapshot => it?.diskId === diskId && DASHED.action in it.tags && it.state !== "DELETING",
    );
  }

  async restoredDisks(snapshotId: string, recipe: DiskRecipe): Promise<LiveDisk[]> {
    const { id, body } = recipe as GoogleRecipe;
    const copies = await this.#listDisks(`name eq ${nameForCopy(shortName(id), "").slice(0, -10)}.*`);
    return copies
      .filter(
        (raw) => idIn(raw.sourceSnapshot) === snapshotId && isDeepStrictEqual(raw.labels ?? {}, body.labels ?? {}),
      )
      .map(liveDisk);
  }

  /**
   * Never reports a problem with a disk's encryption key. Google offers no way to check in advance that Compute Engine
   * may use the key, so only a trial restore can show a problem.
   */
  async keyProblem(): Promise<undefined> {}

  async hasCustomerKey(recipe: DiskRecipe): Promise<boolean> {
    return Boolean((recipe as GoogleRecipe).body.diskEncryptionKey);
  }

  async takeSnapshot(disk: LiveDisk, note: SafetyNote, { dryRun }: WriteOptions = {}): Promise<string | undefined> {
    if (dryRun) {
      await this.#api.requirePermissions(disk.id, ["compute.disks.createSnapshot"]);
      await this.#api.requirePermissions(this.#project, [
        "compute.snapshots.create",
        "compute.snapshots.setLabels",
        "compute.disks.create",
      ]);
      return undefined;
    }
    const id = this.#snapshotId(note.action);
    const { type, iops, throughput } = disk;
    const replicaZones = ((disk.recipe as GoogleRecipe).body.replicaZones as string[] | undefined)?.join(" ");
    const body = {
      name: shortName(id),
      sourceDisk: disk.id,
      // Store the snapshot in the disk's region. By default Google uses a multi-region location such as `eu`, which
      // costs more and may put the data in another country.
      storageLocations: [disk.region],
      labels: { [DASHED.action]: note.action },
      // The snapshot's description records enough to restore the disk by hand. Do not copy the disk's description here.
      // Other tools recognise their resources by the description, and could mistake the snapshot for their own.
      description: JSON.stringify({
        "pv-auditor": { format: 1, ...note, disk: disk.id, type, iops, throughput, replicaZones },
      }),
    };
    await this.#insert(id, body, "compute.snapshots.create");
    return id;
  }

  async #insert(id: string, body: object, permission: string): Promise<void> {
    await this.#api
      .write("POST", parentOf(id), body, WATCH_MS.briefly)
      .catch((error) =>
        hasStatus(error, 409) && /already_?exists/i.test(error.reason) ? undefined : Promise.reject(error),
      )
      .catch(explainForStep(permission));
  }

  async createDisk(
    recipe: DiskRecipe,
    snapshotId: string,
    token: string,
    { dryRun }: WriteOptions = {},
  ): Promise<string | undefined> {
    const { id: oldId, body } = recipe as GoogleRecipe;
    if (dryRun) {
      const labelling = body.labels ? ["compute.disks.setLabels"] : [];
      await this.#api.requirePermissions(this.#project, ["compute.disks.create", ...labelling]);
      await this.#api.requirePermissions(snapshotId, ["compute.snapshots.useReadOnly"]);
      for (const [field, permission] of [
        ["resourcePolicies", "compute.resourcePolicies.use"],
        ["storagePool", "compute.storagePools.use"],
      ] as const)
        if (body[field]) await this.#api.requirePermissions(this.#project, [permission]);
      return undefined;
    }
    const name = nameForCopy(shortName(oldId), token);
    const id = `${parentOf(oldId)}/${name}`;
    await this.#insert(id, { ...body, name, sourceSnapshot: snapshotId }, "compute.disks.create");
    return id;
  }

  async createTrialDisk(recipe: DiskRecipe, snapshotId: string, actionId: string): Promise<string> {
    const { id, body } = recipe as GoogleRecipe;
    const labels = {
      ...Object.fromEntries(Object.entries(body.labels ?? {}).slice(0, MOST_LABELS - 1)),
      [DASHED.trial]: actionId,
    };
    return (await this.createDisk({ id, body: { ...body, labels } }, snapshotId, `${actionId}-trial`)) ?? "";
  }

  async createDrillDisk(
    { id: drill, volume, namespace, claim }: DrillNames,
    { zone, key }: DrillPlace,
  ): Promise<string> {
    const place = `${this.#project}/zones/${zone}`;
    const names = { "pv/name": volume, "pvc/name": claim, "pvc/namespace": namespace };
    const body: GoogleDisk = {
      name: volume,
      sizeGb: "1",
      type: `${place}/diskTypes/pd-balanced`,
      labels: { [DASHED.drill]: drill },
      description: JSON.stringify(
        Object.fromEntries(Object.entries(names).map(([name, value]) => [`${CREATED_FOR}/${name}`, value])),
      ),
      diskEncryptionKey: key ? { kmsKeyName: key } : undefined,
    };
    await this.#insert(`${place}/disks/${volume}`, body, "compute.disks.create");
    return `${place}/disks/${volume}`;
  }

  async madeByDrill(drillId: string): Promise<{ disks: LiveDisk[]; snapshots: CloudSnapshot[] }> {
    const [disks, snapshot] = await Promise.all([
      this.#listDisks(`labels.${DASHED.drill}=${drillId}`),
      this.snapshot(this.#snapshotId(drillId)),
    ]);
    return {
      disks: disks.filter(({ labels }) => labels?.[DASHED.drill] === drillId).map(liveDisk),
      snapshots: snapshot?.tags[DASHED.action] === drillId ? [snapshot] : [],
    };
  }

  async deleteDisk(id: string, { dryRun, uid }: WriteOptions & { uid?: string } = {}): Promise<void> {
    if (dryRun) return this.#api.requirePermissions(id, ["compute.disks.delete"]);
    // Just before deleting, check that the disk still has the expected uid and has no pv-auditor-keep label. Google
    // cannot enforce either check: its delete call takes no precondition, and IAM cannot test a disk's labels.
    const disk = await this.disk(id, uid);
    if (disk && uid && GOOGLE_RULES.keep.key in disk.tags)
      throw new RefusedError(`disk ${id} is now marked ${GOOGLE_RULES.keep.key}`);
    if (disk) await this.#delete(id, WATCH_MS.briefly);
  }

  async deleteSnapshot(id: string): Promise<void> {
    // Waits until the snapshot's deletion has finished, because no later step checks that the snapshot is gone.
    if ((await this.#delete(id, WATCH_MS.toItsEnd)) === false)
      throw new Error(`the delete of ${id} was started, but Google did not confirm in time that it finished`);
  }

  #delete(id: string, watchMs: number): Promise<boolean | undefined> {
    return this.#api
      .write("DELETE", id, undefined, watchMs)
      .catch(ignoreIfGone)
      .catch(explainForStep(`compute.${nounOf(id)}.delete`));
  }

  markKept(id: string, note?: string, options?: WriteOptions): Promise<void> {
    const { key, noteKey, storedNote } = GOOGLE_RULES.keep;
    return this.#relabel(
      id,
      (labels) => ({ ...labels, [key]: "true", ...(note && { [noteKey]: storedNote?.(note) }) }),
      options,
    );
  }

  unmark(id: string, options?: WriteOptions): Promise<void> {
    const { key, noteKey } = GOOGLE_RULES.keep;
    return this.#relabel(id, ({ [key]: _mark, [noteKey]: _note, ...others }) => others, options);
  }

  /**
   * Changes a disk's or snapshot's labels. The current labels are read first, because Google's setLabels call
   * replaces all of them. The call includes their fingerprint, so it fails if someone has changed them since.
   */
  async #relabel(id: string, change: (labels: Labels) => object, { dryRun }: WriteOptions = {}): Promise<void> {
    const permission = `compute.${nounOf(id)}.setLabels`;
    if (dryRun) return this.#api.requirePermissions(id, [permission]);
    const raw = await this.#get<GoogleDisk>(id);
    if (!raw) throw new RefusedError(`${id} no longer exists`);
    const body = { labels: change(raw.labels ?? {}), labelFingerprint: raw.labelFingerprint };
    const ended = await this.#api
      .write("POST", `${id}/setLabels`, body, WATCH_MS.toItsEnd)
      .catch(explainForStep(permission));
    if (!ended)
      throw new Error(
        `${permission}: the change of labels was started, but Google did not confirm in time that it finished`,
      );
  }
}
