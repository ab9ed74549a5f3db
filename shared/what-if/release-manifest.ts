import { HELM_HOOK, HELM_POLICY, hookEvents, isHelmKeep } from "../audit/knowledge/marks.ts";
import { isClusterScoped, isCustomGroup } from "../kubernetes/objects/kinds.ts";
import type { Graph, Member, Named } from "../model/inventory.ts";
import { kindKey, path } from "../model/names.ts";
import { InputError } from "../util/errors.ts";
import { formatList } from "../util/lists.ts";
import { Multimap } from "../util/multimap.ts";
import { excerpt } from "../util/text.ts";
import type { ManifestObject } from "./forecast.ts";
import { doubtAboutHook, isDeleteHook, possibleDeleteHooks } from "./release.ts";
import { type Going, nameOf, type Selection } from "./removal.ts";

const HOOK_DELETE_POLICY = "helm.sh/hook-delete-policy";

const keyOf = (object: Pick<Member, "group" | "kind" | "name">): string => `${kindKey(object)} ${object.name}`;

/** What an uninstall does to each object, given what `helm get manifest` and `helm get hooks` print. */
export function selectByManifest(release: Named, manifest: readonly ManifestObject[], graph: Graph): Selection {
  const read = new Set(graph.listed.map(kindKey));
  const live = Multimap.of(graph.members, keyOf);
  const unreadOwners = unreadOwnersIn(graph, read);
  const selection = new Map<Member, Going | undefined>();
  const untouched = new Set<Member>();

  for (const object of manifest) {
    const namespace = object.namespace || release.namespace;
    const isThere = (member: Member): boolean => member.namespace === namespace || member.namespace === "";
    const members = read.has(kindKey(object))
      ? live.get(keyOf(object)).filter(isThere)
      : [unreadOwners.get(keyOf(object)).find(isThere) ?? unreadMember(object, namespace, "")];
    const hooks = hookEvents(object.annotations[HELM_HOOK]);
    // Helm handles each YAML document separately. An object that appears twice in the manifest is deleted unless both
    // copies have the keep annotation.
    for (const member of members)
      if (selection.get(member)?.sure) continue;
      else if (!hooks) selection.set(member, judgeResource(member, object) ?? selection.get(member));
      else if (isDeleteHook(hooks)) selection.set(member, judgeDeleteHook(member, object));
      else untouched.add(member);
  }
  checkIsOfRelease(release, manifest, [...selection.keys()], read);
  if (!graph.members.some((it) => (it.kind === "Namespace" ? it.name : it.namespace) === release.namespace))
    throw new InputError(
      `no object was found in the namespace ${release.namespace}. Check the namespace and the cluster.`,
    );

  const namespaces = new Set([release.namespace, ...[...selection.keys()].map(({ namespace }) => namespace)]);
  const doubts = [...possibleDeleteHooks(release, graph.members, namespaces), ...markedButAbsent(release, graph)];
  for (const [member, going] of doubts)
    if (!selection.has(member) && !untouched.has(member)) selection.set(member, going);
  return selection;
}

function judgeResource(member: Member, { annotations }: ManifestObject): Going | undefined {
  const policy = annotations[HELM_POLICY];
  if (policy === undefined) return { sure: true, why: `Helm deletes ${nameOf(member)}` };
  if (isHelmKeep(policy)) return undefined;
  return {
    sure: false,
    why:
      `${nameOf(member)} has the annotation helm.sh/resource-policy: "${excerpt(policy)}". ` +
      `Helm documents only the value "keep", so it may delete the object`,
  };
}

function judgeDeleteHook(member: Member, { annotations }: ManifestObject): Going {
  const policies = hookEvents(annotations[HOOK_DELETE_POLICY]) ?? ["before-hook-creation"];
  // Helm never deletes a hook that is a CustomResourceDefinition, whatever the hook's delete policy.
  const isDeleted =
    member.kind !== "CustomResourceDefinition" &&
    (policies.includes("before-hook-creation") || policies.includes("hook-succeeded"));
  return isDeleted
    ? {
        sure: true,
        why:
          `Helm deletes ${nameOf(member)}, because it is a hook, ` +
          "an object that Helm recreates or removes during an uninstall",
      }
    : doubtAboutHook(member);
}

/**
 * Finds live objects that have the release's Helm annotations but are not in the given manifest. The manifest may be
 * out of date, so Helm may still delete them.
 */
function markedButAbsent(release: Named, { members }: Graph): [Member, Going][] {
  return members
    .filter(({ helm }) => helm?.release === path(release) && !helm.isCopy && !helm.conflict && !helm.keep)
    .map((member) => [
      member,
      {
        sure: false,
        why:
          `${nameOf(member)} has the release's Helm annotations but is not in the manifest, ` +
          "which may be out of date or cut off, so the uninstall may still delete that object",
      },
    ]);
}

/** Throws if the manifest seems to be from another release or cluster, since the forecast would then be misleading. */
function checkIsOfRelease(
  release: Named,
  manifest: readonly ManifestObject[],
  selected: readonly Member[],
  read: ReadonlySet<string>,
): void {
  const found = selected.filter(({ isUnread }) => !isUnread);
  const releases = new Set(found.flatMap(({ helm }) => helm?.release ?? []));
  if (releases.size > 0 && !releases.has(path(release)))
    throw new InputError(
      `the manifest's objects belong to the Helm release ${formatList([...releases].map((it) => excerpt(it)))}, and not to ${path(release)}.`,
    );
  const expected = manifest.find((object) => read.has(kindKey(object)) && !(HELM_HOOK in object.annotations));
  if (expected && found.length === 0)
    throw new InputError(
      `none of the manifest's workloads or storage, such as ${excerpt(nameOf(expected))}, is in this cluster for the release ${path(release)}. Check the namespace and the cluster.`,
    );
}

/** Builds placeholders for owner objects whose kinds were not read, from the ownerReferences that point to them. */
function unreadOwnersIn({ members }: Graph, read: ReadonlySet<string>): Multimap<Member> {
  const owners = members.flatMap(({ owners, namespace }) =>
    owners.filter((owner) => !read.has(kindKey(owner))).map((owner) => unreadMember(owner, namespace, owner.uid)),
  );
  return Multimap.of(owners, keyOf);
}

function unreadMember(object: Pick<Member, "group" | "kind" | "name">, namespace: string, uid: string): Member {
  return {
    group: object.group,
    kind: object.kind,
    namespace: isClusterScoped(object) ? "" : namespace,
    name: object.name,
    uid,
    owners: [],
    finalizers: [],
    isCustom: object.group !== "" && isCustomGroup(object.group),
    isUnread: true,
  };
}

/**
 * Lists each Job or Pod that Helm runs as an uninstall hook as something that the forecast could not check, because a
 * manifest does not show what a hook's program deletes.
 */
export function gapsFromHooks(manifest: readonly ManifestObject[]): string[] {
  return manifest
    .filter(
      ({ kind, annotations }) => ["Job", "Pod"].includes(kind) && isDeleteHook(hookEvents(annotations[HELM_HOOK])),
    )
    .map(
      (hook) =>
        `the hook ${excerpt(nameOf(hook))} runs its own program during the uninstall, ` +
        "and that program may delete storage",
    );
}
