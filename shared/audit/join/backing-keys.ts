import type { Backing, Node } from "../../model/inventory.ts";
import { ANY_FOLDER, foldersOf, type Identity, identityOf, isBehindAccessPoint } from "./identity.ts";

// Builds the index keys that backings.ts uses for storage other than cloud disks. Two backings with a key in common
// need no further comparison.

/** The cluster in which a backing was named. A node path means nothing outside it. */
export interface ClusterContext {
  name: string;
  nodes?: ReadonlyMap<string, Node>;
}

export interface Keys {
  /** The keys under which this storage is filed, including those of its parent folders. */
  storedUnder: string[];
  /** The keys to look up to find everything that deleting this storage would destroy. */
  certain: string[];
  /** The keys to look up to find storage whose name is too vague to rule out that it is the same data. */
  possible: string[];
}

/**
 * The host names under which storage is indexed, the names that are surely the same host, and the names that may be.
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

/** The hosts for storage on one node or account. Storage that names none may be on any. */
const pinnedTo = (host: string | undefined): Hosts =>
  host ? { filed: [host, ANY_NAME], same: [host, UNPINNED] } : { filed: [UNPINNED, ANY_NAME], same: [ANY_NAME] };

/** `a.b.c` gives `a` and `a.b`, either of which a resolver's search path could complete to it. */
export const shorterNames = (server: string): string[] =>
  [...server.matchAll(/\./g)].map(({ index }) => server.slice(0, index));

/** Only DNS could tell whether an address and a name, or a short name and a long one, are one server. */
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

/** An access point could lead to any folder of its file system. */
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
