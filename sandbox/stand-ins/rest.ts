import type { Snapshot, Volume } from "@aws-sdk/client-ec2";
import type { Labels } from "../../shared/model/inventory.ts";
import { fromTags } from "../../shared/providers/aws/ebs.ts";
import { Contents } from "./contents.ts";
import { type Reply, type Request, StandIn } from "./server.ts";

export interface RestCall extends Request {
  /** Decoded, and without the API's own prefix. */
  path: string;
  /** A write to a disk or a snapshot. */
  changes: boolean;
}

/** Thrown by a stand-in, and answered in its cloud's own shape. */
export class Refusal extends Error {
  readonly status: number;
  readonly code: string;

  constructor(status: number, code: string, message = code) {
    super(message);
    this.status = status;
    this.code = code;
  }
}

export function refuse(status: number, code: string, message?: string): never {
  throw new Refusal(status, code, message);
}

/** A scene's disk, with the driver's tags taken out, since each cloud records those in its own way. */
export interface SceneDisk extends Volume {
  names?: { volume: string; namespace: string; claim: string };
  labels: Labels;
}

function sceneDisk(disk: Volume): SceneDisk {
  const {
    "ebs.csi.aws.com/cluster": _driver,
    CSIVolumeName: volume,
    "kubernetes.io/created-for/pvc/namespace": namespace = "",
    "kubernetes.io/created-for/pvc/name": claim = "",
    ...labels
  } = fromTags(disk.Tags);
  return { ...disk, labels, names: volume ? { volume, namespace, claim } : undefined };
}

export const TOKEN_PREFIX = "stand-in-access-token";

/** What Google's and Azure's stand-ins share: resources by id, pages, and writes that end after their answer. */
export abstract class RestStandIn<Resource, Cluster> extends StandIn<RestCall> {
  readonly disks = new Map<string, Resource>();
  readonly snapshots = new Map<string, Resource>();
  readonly contents = new Contents();
  clusters: Cluster[] = [];
  /** Permissions that no caller has. */
  denied: string[] = [];
  /** The permissions that calls have needed. */
  readonly needed = new Set<string>();
  /** Keys under which no disk can be made. */
  readonly refusingKeys = new Set<string>();
  pageSize = 500;
  snapshotMs = 0;
  onChange?: (change: string) => void;
  #pending: { at: number; run(): void }[] = [];

  abstract failure(refusal: Refusal): Reply;
  abstract addCluster(name: string, host: string, ca: string): void;
  /** Whether a snapshot holds all of this disk's data. */
  abstract hasCompleteSnapshot(diskId: string): boolean;
  protected abstract fromScene(disk: SceneDisk): Resource;
  protected abstract route(call: RestCall): Reply;

  load({ disks }: { disks: readonly Volume[]; snapshots?: readonly Snapshot[] }): void {
    for (const disk of disks) this.disks.set(disk.VolumeId ?? "", this.fromScene(sceneDisk(disk)));
  }

  clear(): void {
    for (const collection of [this.disks, this.snapshots, this.contents]) collection.clear();
    this.#pending = [];
    this.denied = [];
    this.snapshotMs = 0;
  }

  protected answer(call: RestCall): Reply {
    const due = this.#pending.filter(({ at }) => at <= Date.now());
    this.#pending = this.#pending.filter((work) => !due.includes(work));
    for (const { run } of due) run();
    try {
      return this.route(call);
    } catch (error) {
      if (error instanceof Refusal) return this.failure(error);
      throw error;
    }
  }

  /** Schedules work to run before the first call that arrives after `ms` have passed. */
  protected later(run: () => void, ms = 0): void {
    this.#pending.push({ at: Date.now() + ms, run });
  }

  protected pageOf<Item>(items: readonly Item[], token: string | null): { page: Item[]; next?: string } {
    const to = Number(token) + this.pageSize;
    return { page: items.slice(Number(token), to), next: to < items.length ? String(to) : undefined };
  }

  protected isDenied(permission: string): boolean {
    this.needed.add(permission);
    return this.denied.includes(permission);
  }

  protected isSignedIn({ headers }: RestCall): boolean {
    return Boolean(headers.authorization?.startsWith(`Bearer ${TOKEN_PREFIX}`));
  }
}
