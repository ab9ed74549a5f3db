import type { Backing, Node } from "../../model/inventory.ts";
import { ANY_FOLDER, foldersOf, type Identity, identityOf, isBehindAccessPoint } from "./identity.ts";

// Builds the index keys that backings.ts uses for storage other than cloud disks, such as NFS exports and node paths.
// The keys are designed so that a look-up alone finds shared storage, with no further comparison.

/** The cluster whose PV or pod refers to some storage. A path on a node has a meaning only within its own cluster. */
export interface ClusterContext {
  name: string;
  nodes?: ReadonlyMap<string, Node>;
}

export interface Keys {
  /** The keys under which the storage is added to the index, including the keys of its parent folders. */
  storedUnder: string[];
  /** The keys to look up to find everything that deleting this storage would destroy. */
  certain: string[];
  /** The index keys to look up to find storage that may be the same data, but is named too imprecisely to be sure. */
  possible: string[];
}

/**
 * The host names used to index storage on a server or node. The storage is indexed under `filed`. The names in `same`
 * are treated as the same host, and those in `perhaps` may be the same host.
 */
interface Hosts {
  filed: string[];
  same: string[];
  perhaps?: string[];
}

const UNPINNED = "";
const ANY_NAME = "any name";
const ANY_ADDRESS = "any address";

/** A path and all its parents, since removing any of them removes the path: `/a/b` gives the root, `a` and `a/b`. */
const withParents = (path: readonly string[]): string[] => [
  "",
  ...path.map((_, depth) => path.slice(0, depth + 1).join("/")),
];

const vagueParents = (path: readonly string[]): string[] =>
  path.map((_, depth) => [...path.slice(0, depth), ANY_FOLDER].join("/"));

/** A node's short host name. Pods give a node's name and PVs its host name, each with or without the domain. */
function hostOf(node: string, { nodes }: ClusterContext): string {
  const host = (nodes?.get(node)?.labels["kubernetes.io/hostname"] ?? node).toLowerCase();
  return /^[\d.]+$/.test(host) ? host : host.replace(/\..*/, "");
}

/**
 * Returns the host names used to index storage that is on one node or in one storage account. Storage that names no
 * node or account matches all of them.
 */
const pinnedTo = (host: string | undefined): Hosts =>
  host ? { filed: [host, ANY_NAME], same: [host, UNPINNED] } : { filed: [UNPINNED, ANY_NAME], same: [ANY_NAME] };

/**
 * Returns the short forms of a host name that a DNS search path could expand to the full name: `a.b.c` gives `a` and
 * `a.b`.
 */
export const shorterNames = (server: string): string[] =>
  [...server.matchAll(/\./g)].map(({ index }) => server.slice(0, index));

/**
 * Returns the host names used to index storage on a file server. Only DNS could tell whether an IP address and a name,
 * or a short name and a long one, are the same server, so those pairs count as possible matches.
 */
function onServer(server: string, longerNames: readonly string[]): Hosts {
  if (!server) return { filed: [UNPINNED], same: [UNPINNED, ANY_NAME, ANY_ADDRESS] };
  const [own, other] = /^[\d.]+$|:/.test(server) ? [ANY_ADDRESS, ANY_NAME] : [ANY_NAME, ANY_ADDRESS];
  return { filed: [server, own], same: [server, UNPINNED], perhaps: [other, ...shorterNames(server), ...longerNames] };
}

function keysIn(store: string, { filed, same, perhaps = [] }: Hosts, path: readonly string[]): Keys {
  const on = (hosts: readonly string[], paths: readonly string[]): string[] =>
    hosts.flatMap((host) => paths.map((directory) => `${store} ${host}:${directory}`));
  const own = [path.join("/")];
  return {
    storedUnder: on(filed, withParents(path)),
    certain: on(same, own),
    possible: [...on(perhaps, own), ...on([...same, ...perhaps], vagueParents(path))],
  };
}

/**
 * An EFS access point could lead to any folder of its file system, so access points and folders of the same file system
 * are indexed as possible matches.
 */
function withAccessPoints(keys: Keys, identity: Identity): Keys {
  const { server, path } = identity;
  if (!server?.startsWith("fs-") || path.length === 0) return keys;
  const [own, other] = isBehindAccessPoint(identity) ? ["access point", "folder"] : ["folder", "access point"];
  return {
    ...keys,
    storedUnder: [...keys.storedUnder, `${server} ${own}`],
    possible: [...keys.possible, `${server} ${other}`],
  };
}

export function keysOf(
  backing: Exclude<Backing, { type: "disk" }>,
  cluster: ClusterContext,
  longerNames: (server: string) => readonly string[] = () => [],
): Keys {
  if (backing.type === "node-path")
    return keysIn(
      `node of ${cluster.name}`,
      pinnedTo(backing.node && hostOf(backing.node, cluster)),
      foldersOf(backing.path),
    );
  const identity = identityOf(backing);
  if (!identity) return { storedUnder: [], certain: [], possible: [] };
  const { store, path, server, account } = identity;
  if (server !== undefined)
    return withAccessPoints(keysIn(store, onServer(server, longerNames(server)), path), identity);
  return account !== undefined
    ? keysIn(store, pinnedTo(account), path)
    : { storedUnder: [store], certain: [store], possible: [] };
}
