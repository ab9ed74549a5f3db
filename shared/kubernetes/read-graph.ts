import pMap from "p-map";
import type { Graph, Member, Resource } from "../model/inventory.ts";
import { isKindCalled, kindKey } from "../model/names.ts";
import type { KubernetesApi } from "./client/api.ts";
import { LISTS_AT_ONCE, listKind, whyUnlisted } from "./client/list.ts";
import { METADATA_ONLY } from "./decode/encodings.ts";
import { isCustomGroup } from "./objects/kinds.ts";
import { toMember } from "./objects/members.ts";
import { kindsIn } from "./read-custom.ts";

const DEFINITIONS = { group: "apiextensions.k8s.io", kind: "CustomResourceDefinition" };

export interface GraphSearch {
  versions: ReadonlyMap<string, readonly string[]>;
  /** The kind of the object that the user asked `pv-auditor what-if` about, spelt as the user typed it. */
  kind?: string;
}

/**
 * Completes the graph of ownerReferences. It lists the metadata of each kind that owns a known object, and repeats that
 * for the owners' owners until no new kind appears. Secrets are never read.
 */
export async function completeGraph(graph: Graph, api: KubernetesApi, { versions, kind }: GraphSearch): Promise<void> {
  const versionsOf = (group: string): readonly string[] => (group ? (versions.get(group) ?? []) : ["v1"]);
  const discovered = new Map<string, Promise<Resource[]>>();
  const kindsOf = (group: string): Promise<Resource[]> => {
    if (!discovered.has(group)) discovered.set(group, kindsIn(api, group, versionsOf(group)));
    return discovered.get(group) as Promise<Resource[]>;
  };
  const tried = new Set([...graph.listed.map(kindKey), ...Object.keys(graph.unlisted)]);

  async function list(wanted: Pick<Resource, "group" | "kind">): Promise<Member[]> {
    const key = kindKey(wanted);
    let resource = { ...wanted, plural: `${wanted.kind.toLowerCase()}s` };
    if (key === "Secret") graph.unlisted[key] = "Secrets are never read";
    else
      try {
        resource = (await kindsOf(wanted.group)).find((it) => it.kind === wanted.kind) ?? resource;
        const members = await listKind(
          api,
          resource,
          versionsOf(wanted.group),
          (raw) => toMember(raw, wanted),
          METADATA_ONLY,
        );
        graph.listed.push(resource);
        return members;
      } catch (error) {
        graph.unlisted[key] = whyUnlisted(resource, error);
      }
    return [];
  }

  const wanted = graph.members.some(({ isCustom }) => isCustom) ? [DEFINITIONS] : [];
  if (kind && !graph.listed.some((resource) => isKindCalled(resource, kind))) {
    const groups = ["", ...versions.keys()].filter((group) => !isCustomGroup(group));
    const all = await pMap(groups, (group) => kindsOf(group).catch(() => []), { concurrency: LISTS_AT_ONCE });
    wanted.push(...all.flat().filter((resource) => isKindCalled(resource, kind)));
  }
  for (let fresh = graph.members; fresh.length + wanted.length > 0; ) {
    for (const { owners } of fresh) for (const owner of owners) if (!tried.has(kindKey(owner))) wanted.push(owner);
    const untried = wanted.splice(0).filter((it) => !tried.has(kindKey(it)) && tried.add(kindKey(it)));
    fresh = (await pMap(untried, ({ group, kind }) => list({ group, kind }), { concurrency: LISTS_AT_ONCE })).flat();
    graph.members = graph.members.concat(fresh);
  }
}
