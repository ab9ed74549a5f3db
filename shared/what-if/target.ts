import { distance } from "fastest-levenshtein";
import type { Cluster, Graph, Member } from "../audit/inventory.ts";
import { compare, isKindCalled, kindKey, listed, path } from "../audit/words.ts";
import { InputError } from "../errors.ts";
import type { Target } from "./forecast.ts";

export function describeTarget(target: Target, cluster: string, [first]: readonly Member[]): string {
  switch (target.type) {
    case "namespace":
      return `deleting namespace ${target.name}`;
    case "release":
      return `uninstalling the Helm release ${path(target)}`;
    case "object":
      return `deleting ${first?.kind} ${path(target)}`;
    case "scale":
      return `scaling StatefulSet ${path(target)} to ${target.replicas}`;
    case "cluster":
      return `tearing down cluster ${cluster}`;
  }
}

/** The objects that a target names. Throws unless it exists, since an empty answer would read as an all-clear. */
export function membersOf(target: Target, cluster: Cluster, graph: Graph): Member[] {
  const { members } = graph;
  const missing = (what: string, wanted: string, known: readonly string[], doubt?: string): InputError =>
    new InputError(
      `${doubt ? `${what} ${wanted} was not found, but ${doubt}` : `cluster ${cluster.name} has no ${what} ${wanted}`}.${suggest(wanted, known)}`,
    );
  const firstGap = cluster.unread.find(({ why }) => why !== "omitted")?.reason;

  if (target.type === "cluster") return [];
  if (target.type === "namespace") {
    const names = new Set(members.map((it) => (kindKey(it) === "Namespace" ? it.name : it.namespace)));
    if (!names.has(target.name)) throw missing("namespace", target.name, [...names], firstGap);
    return [{ group: "", kind: "Namespace", namespace: "", uid: "", ...NO_TIES, name: target.name }];
  }
  if (target.type === "release") {
    const own = members.filter(({ release }) => release === path(target));
    if (own.length > 0) return own;
    const doubt = firstGap ?? "only workloads, storage and custom objects are searched for Helm's marks";
    throw missing(
      "Helm release",
      path(target),
      members.flatMap(({ release }) => release ?? []),
      doubt,
    );
  }

  const kind = target.type === "scale" ? "statefulset.apps" : target.kind;
  const kinds = new Set(graph.listed.filter((resource) => isKindCalled(resource, kind)).map(kindKey));
  const ofKind = members.filter((member) => kinds.has(kindKey(member)));
  const found =
    kinds.size > 0 ? ofKind.filter((it) => path(it) === path(target)) : knownOnlyAsOwner(target, kind, members);
  const groups = new Set(found.map(kindKey));
  if (groups.size > 1) throw new InputError(`${kind} could mean ${listed([...groups])}. Give one of those.`);
  if (found.length > 0) return found.slice(0, 1);
  if (kinds.size > 0) throw missing(ofKind[0]?.kind ?? kind, path(target), ofKind.map(path), firstGap);
  const why = Object.entries(graph.unlisted).find(
    ([key]) => key.toLowerCase().split(".")[0] === kind.toLowerCase().split(".")[0],
  );
  throw new InputError(
    `no object of kind ${kind} was read${why ? `: ${why[1]}` : ""}.${suggest(
      kind,
      graph.listed.map((it) => it.kind),
    )}`,
  );
}

const NO_TIES = { owners: [], finalizers: [], isCustom: false };

/** An object whose kind was not read still shows in the references of what it owns. */
function knownOnlyAsOwner(
  { namespace, name }: { namespace: string; name: string },
  kind: string,
  members: readonly Member[],
): Member[] {
  return members
    .filter((member) => member.namespace === namespace)
    .flatMap(({ owners }) => owners)
    .filter((owner) => owner.name === name && isKindCalled({ ...owner, plural: `${owner.kind.toLowerCase()}s` }, kind))
    .map(({ group, kind, uid }) => ({
      ...NO_TIES,
      group,
      kind,
      uid,
      namespace,
      name,
      isCustom: group.includes("."),
      isUnread: true,
    }));
}

function suggest(wanted: string, known: readonly string[]): string {
  const last = (text: string): string => text.slice(text.indexOf("/") + 1);
  const near = [...new Set(known)]
    .filter(Boolean)
    .map((name) => ({
      name,
      far:
        last(name) === last(wanted) || name.includes(wanted) ? 1 : distance(name.toLowerCase(), wanted.toLowerCase()),
    }))
    .filter(({ far }) => far <= Math.max(wanted.length > 3 ? 2 : 1, wanted.length / 3))
    .sort((a, b) => a.far - b.far || compare(a.name, b.name));
  return near.length > 0
    ? ` Did you mean ${near
        .slice(0, 3)
        .map(({ name }) => name)
        .join(" or ")}?`
    : "";
}
