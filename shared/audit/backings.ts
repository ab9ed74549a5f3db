import {
  ANY_FOLDER,
  foldersOf,
  type Identity,
  identityOf,
  isBehindAccessPoint,
  isResourcePath,
  maybeSameDisk,
  samePlace,
} from "./identity.ts";
import type { Backing, Node } from "./inventory.ts";
import { Multimap } from "./multimap.ts";
import { shortName } from "./words.ts";

/** The cluster in which a backing was named. A node path means nothing outside it. */
export interface ClusterContext {
  name: string;
  nodes?: ReadonlyMap<string, Node>;
}

interface Keys {
  identity?: Identity;
  /** The index keys under which this storage is filed, including those of its parent folders. */
  storedUnder: string[];
  /** The keys to look up to find everything that deleting this storage would destroy. */
  certain: string[];
  /** The keys to look up to find storage whose name is too vague to rule out that it is the same data. */
  possible?: string[];
}

const UNPINNED = "";
const ANY_NODE = "*";

/** A path and all its parents, since removing any of them removes the path: `/a/b` gives the root, `a` and `a/b`. */
const withParents = (path: readonly string[]): string[] => [
  "",
  ...path.map((_, depth) => path.slice(0, depth + 1).join("/")),
];

const vagueParents = (path: readonly string[]): string[] =>
  path.map((_, depth) => [...path.slice(0, depth), ANY_FOLDER].join("/"));

/** A node's short host name. Pods give a node's name and volumes its host name, each with or without the domain. */
function hostOf(node: string, { nodes }: ClusterContext): string {
  const host = (nodes?.get(node)?.labels["kubernetes.io/hostname"] ?? node).toLowerCase();
  return /^[\d.]+$/.test(host) ? host : host.replace(/\..*/, "");
}

function keysOf(backing: Backing, cluster: ClusterContext): Keys {
  if (backing.type === "node-path") {
    const path = foldersOf(backing.path);
    const on = (hosts: string[], paths: string[]): string[] =>
      hosts.flatMap((host) => paths.map((directory) => `${cluster.name} ${host}:${directory}`));
    // A path that is pinned to no node may be that path on any of them.
    const host = backing.node && hostOf(backing.node, cluster);
    const hosts = host ? [host, UNPINNED] : [ANY_NODE];
    return {
      storedUnder: on([host ?? UNPINNED, ANY_NODE], withParents(path)),
      certain: on(hosts, [path.join("/")]),
      possible: on(hosts, vagueParents(path)),
    };
  }
  const identity = identityOf(backing);
  if (!identity) return { storedUnder: [], certain: [] };
  const { store, path, server } = identity;
  const storedUnder = withParents(path).map((directory) => `${store}:${directory}`);
  const possible = vagueParents(path).map((directory) => `${store}:${directory}`);
  const keys = { identity, storedUnder, certain: storedUnder.slice(-1), possible };
  if (!server?.startsWith("fs-") || path.length === 0) return keys;
  // An access point could lead to any folder of its file system.
  const [own, other] = isBehindAccessPoint(identity) ? ["access point", "folder"] : ["folder", "access point"];
  return { ...keys, storedUnder: [...storedUnder, `${server} ${own}`], possible: [...possible, `${server} ${other}`] };
}

/** An index of the things that name storage, looked up by the data that they reach. */
export class Backings<Value> {
  readonly #byDisk = new Multimap<Value>();
  /** Disks whose ids are paths, by their last part, which is all that a vague one is sure of. */
  readonly #byName = new Multimap<{ value: Value; backing: Backing }>();
  readonly #byKey = new Multimap<{ value: Value; identity?: Identity }>();
  /** Answers with several values, so that all who name the same storage get one list, found once. */
  readonly #answers = new Map<string, readonly Value[]>();

  add(backing: Backing, cluster: ClusterContext, value: Value): void {
    if (this.#answers.size > 0) this.#answers.clear();
    if (backing.type === "disk") {
      if (isResourcePath(backing.id)) this.#byName.add(shortName(backing.id), { backing, value });
      else this.#byDisk.add(backing.id, value);
      return;
    }
    const { storedUnder, identity } = keysOf(backing, cluster);
    const entry = { value, identity };
    for (const key of storedUnder) this.#byKey.add(key, entry);
  }

  /**
   * The values that reach the same data as `backing` or a path beneath it, or whose name is vague enough that they may.
   */
  sharing(backing: Backing, cluster: ClusterContext): readonly Value[] {
    return this.#find(backing, cluster, true);
  }

  /** Like `sharing`, but without the matches that cannot be confirmed from the names alone. */
  surelySharing(backing: Backing, cluster: ClusterContext): readonly Value[] {
    return this.#find(backing, cluster, false);
  }

  onDisk(id: string): readonly Value[] {
    return isResourcePath(id) ? this.sharing({ type: "disk", id }, { name: "" }) : this.#byDisk.get(id);
  }

  #find(backing: Backing, cluster: ClusterContext, withDoubtful: boolean): readonly Value[] {
    if (backing.type === "disk" && !isResourcePath(backing.id)) return this.#byDisk.get(backing.id);
    const question = JSON.stringify([backing, cluster.name, withDoubtful]);
    const answer = this.#answers.get(question) ?? this.#search(backing, cluster, withDoubtful);
    if (answer.length > 1) this.#answers.set(question, answer);
    return answer;
  }

  #search(backing: Backing, cluster: ClusterContext, withDoubtful: boolean): readonly Value[] {
    if (backing.type === "disk")
      return this.#byName
        .get(shortName(backing.id))
        .flatMap((other) => (maybeSameDisk(backing, other.backing) ? [other.value] : []));
    const { identity, certain, possible = [] } = keysOf(backing, cluster);
    const found: Value[] = [];
    for (const key of withDoubtful ? [...certain, ...possible] : certain)
      for (const other of this.#byKey.get(key)) {
        const same = identity && other.identity ? samePlace(identity, other.identity) : "yes";
        if (same === "yes" || (withDoubtful && same === "perhaps")) found.push(other.value);
      }
    return found;
  }
}
