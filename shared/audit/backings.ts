import type { Backing } from "./inventory.ts";
import { Multimap } from "./multimap.ts";

const NOWHERE = "";
const ANY_NODE = "*";

const segments = (directory: string): string[] => directory.split("/").filter(Boolean);

/** `/a/b/c` gives `a`, `a/b` and `a/b/c`: removing any of them removes it. */
const withParents = (directory: string): string[] =>
  segments(directory).map((_, depth, all) => all.slice(0, depth + 1).join("/"));

/** The keys that find a volume, and the keys under which to look for what its delete would destroy. */
function keysOf(backing: Exclude<Backing, { type: "disk" }>, cluster: string): { filed: string[]; sought: string[] } {
  const under = (hosts: string[], paths: string[]): string[] =>
    hosts.flatMap((host) => paths.map((path) => `${host}:${path}`));
  const only = (...keys: string[]): ReturnType<typeof keysOf> => ({ filed: keys, sought: keys });
  switch (backing.type) {
    case "csi":
      return only(`${backing.driver} ${backing.handle}`);
    case "other":
      return only();
    case "nfs":
    case "node-path": {
      const own = segments(backing.path).join("/");
      const paths = own ? withParents(own) : [own];
      if (backing.type === "nfs")
        return { filed: under([backing.server], paths), sought: under([backing.server], [own]) };
      // A path that is pinned to no node may be that path on any of them.
      const on = (...nodes: string[]): string[] => nodes.map((node) => `${cluster} ${node}`);
      const { node } = backing;
      return {
        filed: under(on(node ?? NOWHERE, ANY_NODE), paths),
        sought: under(node ? on(node, NOWHERE) : on(ANY_NODE), [own]),
      };
    }
  }
}

/** Volumes by the data that they reach. */
export class Backings<Value> {
  readonly #byKey = new Multimap<Value>();

  add(backing: Backing, cluster: string, value: Value): void {
    if (backing.type === "disk") this.#byKey.add(backing.id, value);
    else for (const key of keysOf(backing, cluster).filed) this.#byKey.add(key, value);
  }

  /** Those on the same data, or on a path beneath it. */
  sharing(backing: Backing, cluster: string): readonly Value[] {
    if (backing.type === "disk") return this.onDisk(backing.id);
    return keysOf(backing, cluster).sought.flatMap((key) => this.#byKey.get(key));
  }

  onDisk(id: string): readonly Value[] {
    return this.#byKey.get(id);
  }
}
