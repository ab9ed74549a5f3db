import type { Snapshot, Volume } from "@aws-sdk/client-ec2";
import type { Labels } from "../../shared/model/inventory.ts";
import { fromTags } from "../../shared/providers/aws/ebs.ts";
import { Contents } from "./contents.ts";
import { type Reply, type Request, StandIn } from "./server.ts";

export interface RestCall extends Request {
  /** The request's URL path, percent-decoded and without the API's name and version prefix. */
  path: string;
  /** True if the request writes to a disk or a snapshot. */
  changes: boolean;
}

/** An API error thrown inside the fake Google Cloud or Azure server, which sends it in that cloud's error format. */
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

/**
 * A test disk that is not yet in any cloud's format. The names of its PV and PVC are in `names`, and not in `labels`.
 * Each cloud's CSI driver records those names on a disk differently, so each fake server adds them in its own format.
 */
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

/**
 * The base class of the fake Google Cloud and Azure servers. It stores resources by id, pages lists, and finishes
 * writes asynchronously, after the response has been sent.
 */
export abstract class RestStandIn<Resource, Cluster> extends StandIn<RestCall> {
  readonly disks = new Map<string, Resource>();
  readonly snapshots = new Map<string, Resource>();
  readonly contents = new Contents();
  clusters: Cluster[] = [];
  /** The cloud permissions that the fake server denies to every caller. */
  denied: string[] = [];
  /** Every cloud permission that the requests to the fake server have required so far. */
  readonly needed = new Set<string>();
  /** The encryption keys that the fake cloud cannot use. Creating a disk with one of these keys fails. */
  readonly refusingKeys = new Set<string>();
  pageSize = 500;
  snapshotMs = 0;
  onChange?: (change: string) => void;
  #pending: { at: number; run(): void }[] = [];

  abstract failure(refusal: Refusal): Reply;
  abstract addCluster(name: string, host: string, ca: string): void;
  /** Returns true if the given disk has a snapshot that has finished copying its data. */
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

  /**
   * Schedules work on the fake server. The work runs just before the first request that arrives after `ms` have passed.
   */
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
