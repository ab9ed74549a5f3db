import { setTimeout as sleep } from "node:timers/promises";
import { isDeepStrictEqual } from "node:util";
import type { V1Namespace } from "@kubernetes/client-node";
import { DISPOSABLE } from "../audit/knowledge/marks.ts";
import type { KubernetesApi } from "../kubernetes/client/api.ts";
import { ClusterObjects } from "../kubernetes/client/cluster-objects.ts";
import type { Labels } from "../model/inventory.ts";
import type { Disks, DrillNames, DrillPlace, LiveDisk } from "../providers/provider.ts";
import { cloudOf } from "../providers/registry.ts";
import { messageOf } from "../util/errors.ts";
import { hasStatus } from "../util/http.ts";
import { formatList } from "../util/lists.ts";
import { MINUTE, SECOND } from "../util/time.ts";
import { DRILL_LABEL, drillNames, isDrillId } from "./names.ts";

const NAMESPACES = "/api/v1/namespaces";
const VOLUMES = "/api/v1/persistentvolumes";
const PLACE = "pv-auditor/drill-place";
const LONGEST_WAIT_MS = 3 * MINUTE;
const MOST_FAILED_PASSES = 6;
const POLL_MS = SECOND / 2;

export interface EarlierDrill {
  id: string;
  account: string;
  location: string;
  startedAt: number;
}

/** A drill makes its namespace first and removes it last, so the namespace is the record of one that did not finish. */
export function earlierDrills(api: KubernetesApi): Promise<EarlierDrill[]> {
  return api.list(NAMESPACES, ({ metadata = {} }: V1Namespace) => {
    const id = metadata.labels?.[DRILL_LABEL];
    const [account = "", location] = metadata.annotations?.[PLACE]?.split(" ") ?? [];
    const startedAt = Date.parse(String(metadata.creationTimestamp));
    return isDrillId(id) && metadata.name === drillNames(id).namespace && location
      ? { id, account, location, startedAt }
      : undefined;
  });
}

/** Polls until `pending` returns nothing. While there is something to wait for, `pending` describes it. */
async function until(pending: () => Promise<string | undefined>, signal?: AbortSignal): Promise<void> {
  const deadline = Date.now() + LONGEST_WAIT_MS;
  for (let what = await pending(); what; what = await pending()) {
    if (signal?.aborted) throw new Error("it was interrupted");
    if (Date.now() > deadline) throw new Error(`it waited three minutes for ${what}`);
    await sleep(POLL_MS);
  }
}

/**
 * Whether the restored disk has the first disk's settings. It may have more tags, since some accounts tag every new
 * disk.
 */
function isLike(disk: LiveDisk, first: LiveDisk): boolean {
  const settings = ({ type, sizeGiB, zone, iops, throughput, encrypted }: LiveDisk): unknown => [
    type,
    sizeGiB,
    zone,
    iops,
    throughput,
    encrypted,
  ];
  const tags = Object.entries((first.recipe as { tags?: Labels }).tags ?? first.tags);
  return isDeepStrictEqual(settings(disk), settings(first)) && tags.every(([key, value]) => disk.tags[key] === value);
}

/**
 * The storage that a drill makes, checks and removes with the person's own credentials. Each method says what it did.
 */
export class Fixture {
  readonly #names: DrillNames;
  readonly #api: KubernetesApi;
  readonly #objects: ClusterObjects;
  readonly #disks: Disks;
  #diskId?: string;
  #original?: LiveDisk;
  #failedPasses = 0;

  constructor(id: string, api: KubernetesApi, disks: Disks) {
    this.#names = drillNames(id);
    this.#api = api;
    this.#objects = new ClusterObjects(api);
    this.#disks = disks;
  }

  get #claim(): { namespace: string; name: string } {
    return { namespace: this.#names.namespace, name: this.#names.claim };
  }

  get #claims(): string {
    return `${NAMESPACES}/${this.#names.namespace}/persistentvolumeclaims`;
  }

  async makeNamespace({ account, location }: Pick<EarlierDrill, "account" | "location">): Promise<string> {
    const { id, namespace } = this.#names;
    const metadata = {
      name: namespace,
      labels: { [DRILL_LABEL]: id },
      annotations: { [PLACE]: `${account} ${location}` },
    };
    await this.#api.call("POST", NAMESPACES, { apiVersion: "v1", kind: "Namespace", metadata });
    return `namespace ${namespace}`;
  }

  async makeDisk(place: DrillPlace, signal: AbortSignal): Promise<string> {
    const id = await this.#disks.createDrillDisk(this.#names, place);
    this.#diskId = id;
    await until(async () => {
      // The audit and the clean-up find the disk by its label, which may lag behind the disk itself.
      this.#original = (await this.#disks.madeByDrill(this.#names.id)).disks[0];
      return this.#original?.status === "detached" ? undefined : `disk ${id} to come up; may you use its key?`;
    }, signal);
    return `disk ${id}, of 1 GiB, in ${place.zone}`;
  }

  async makeVolumeAndClaim(signal: AbortSignal): Promise<string> {
    const { id, volume, namespace, claim } = this.#names;
    const diskId = this.#diskId ?? "";
    // The disposable mark overrides any label that an admission webhook adds, which would otherwise make the PVC idle.
    const labels = { [DRILL_LABEL]: id, [DISPOSABLE]: "true" };
    const shared = { accessModes: ["ReadWriteOnce"], storageClassName: "" };
    await this.#api.call("POST", VOLUMES, {
      apiVersion: "v1",
      kind: "PersistentVolume",
      metadata: { name: volume, labels },
      spec: {
        ...shared,
        ...cloudOf(diskId).volumeSource(diskId),
        capacity: { storage: "1Gi" },
        persistentVolumeReclaimPolicy: "Delete",
        claimRef: this.#claim,
      },
    });
    await this.#api.call("POST", this.#claims, {
      apiVersion: "v1",
      kind: "PersistentVolumeClaim",
      metadata: { ...this.#claim, labels },
      spec: { ...shared, volumeName: volume, resources: { requests: { storage: "1Gi" } } },
    });
    await until(
      async () => ((await this.#objects.claim(this.#claim))?.phase === "Bound" ? undefined : "the PVC to be Bound"),
      signal,
    );
    return `PV ${volume}, bound to PVC ${namespace}/${claim}`;
  }

  /** Checks the restored disk directly, and does not rely on what the engine reported. */
  async checkRestored(): Promise<string> {
    const claim = await this.#objects.claim(this.#claim);
    const volume = claim?.phase === "Bound" ? await this.#objects.volume(claim.volumeName ?? "") : undefined;
    if (volume?.backing.type !== "disk") throw new Error("the PVC is not Bound to a disk");
    const [old, restored] = await Promise.all(
      [this.#diskId ?? "", volume.backing.id].map((id) => this.#disks.disk(id)),
    );
    if (old) throw new Error(`the first disk, ${old.id}, is still there`);
    if (!restored || !this.#original || !isLike(restored, this.#original))
      throw new Error(`disk ${volume.backing.id} does not have the first disk's settings`);
    return `the first disk is gone, and the PVC is Bound to ${restored.id}, which has the same settings`;
  }

  /** Removes whatever carries this drill's id, and nothing else. While any of it is left, so is the namespace. */
  async remove(): Promise<string> {
    const { id, namespace } = this.#names;
    await until(() => this.#removeStorage());
    await until(async () => {
      const found = await this.#objects.namespace(namespace);
      if (found && !found.terminating) await this.#delete(`${NAMESPACES}/${namespace}`);
      return found && `namespace ${namespace} to go`;
    });
    // The clean-up is repeated, because a Lambda that was still running may have made one more object.
    await until(() => this.#removeStorage());
    return `nothing of ${id} is left`;
  }

  /**
   * Requests the removal of everything that is left, and describes it. One refusal does not stop the other removals.
   */
  async #removeStorage(): Promise<string | undefined> {
    const { id } = this.#names;
    const [claim, volumes, made, first] = await Promise.all([
      this.#objects.claim(this.#claim),
      this.#objects.volumes(),
      this.#disks.madeByDrill(id),
      this.#diskId && this.#disks.disk(this.#diskId),
    ]);
    const left = new Map<string, () => Promise<unknown>>();
    if (claim) left.set(`PVC ${claim.namespace}/${claim.name}`, () => this.#delete(`${this.#claims}/${claim.name}`));
    for (const { name, labels } of volumes)
      if (labels[DRILL_LABEL] === id) left.set(`PV ${name}`, () => this.#delete(`${VOLUMES}/${name}`));
    for (const disk of [...made.disks, ...(first ? [first] : [])])
      left.set(
        `disk ${disk.id}`,
        async () => !["creating", "deleting"].includes(disk.status) && this.#disks.deleteDisk(disk.id),
      );
    for (const snapshot of made.snapshots)
      left.set(`snapshot ${snapshot.id}`, () => this.#disks.deleteSnapshot(snapshot.id));

    const failures: string[] = [];
    for (const [what, remove] of left)
      await remove().catch((error) => failures.push(`${what} is left (${messageOf(error)})`));
    // An error here may be temporary, as when the cluster's own driver is deleting the same disk.
    this.#failedPasses = failures.length > 0 ? this.#failedPasses + 1 : 0;
    if (this.#failedPasses >= MOST_FAILED_PASSES) throw new Error(failures.join("; "));
    return left.size > 0 ? `${formatList([...left.keys()])} to go` : undefined;
  }

  async #delete(path: string): Promise<void> {
    await this.#api.call("DELETE", path, {}).catch((error) => {
      if (!hasStatus(error, 404, 409)) throw error;
    });
  }
}
