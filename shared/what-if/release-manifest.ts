import { MARK } from "../audit/knowledge/deploy-tools.ts";
import { HELM_HOOK, HELM_POLICY, hookEvents, isHelmKeep } from "../audit/knowledge/marks.ts";
import type { Graph, Member, Named } from "../model/inventory.ts";
import { path } from "../model/names.ts";
import { InputError } from "../util/errors.ts";
import { formatList } from "../util/lists.ts";
import { excerpt } from "../util/text.ts";
import type { ManifestObject } from "./forecast.ts";
import { LiveObjects } from "./live-objects.ts";
import { doubtAboutHook, HelmObjects, isDeleteHook } from "./release.ts";
import { type Effect, type Going, nameOf, Selection } from "./selection.ts";

const HOOK_DELETE_POLICY = "helm.sh/hook-delete-policy";

/** What an uninstall does to each object, given what `helm get manifest` and `helm get hooks` print. */
export function selectByManifest(release: Named, manifest: readonly ManifestObject[], graph: Graph): Selection {
  const live = new LiveObjects(graph);
  const selection = new Selection();
  const untouched = new Set<Member>();

  for (const object of manifest) {
    const member = live.find({ ...object, namespace: object.namespace || release.namespace });
    if (!member) continue;
    const hooks = hookEvents(object.annotations[HELM_HOOK]);
    // Helm handles each YAML document separately. An object that appears twice in the manifest is deleted unless both
    // copies have the keep annotation.
    if (!hooks) selection.add(member, judgeResource(member, object));
    else if (isDeleteHook(hooks)) selection.add(member, judgeDeleteHook(member, object));
    else untouched.add(member);
  }
  const selected = [...selection.effects.keys()];
  checkIsOfRelease(release, manifest, selected, live);
  if (!graph.members.some((it) => (it.kind === "Namespace" ? it.name : it.namespace) === release.namespace))
    throw new InputError(
      `no object was found in the namespace ${release.namespace}. Check the namespace and the cluster.`,
    );

  const helm = new HelmObjects(graph);
  for (const [member, going] of [...helm.possibleDeleteHooks(release, selected), ...markedButAbsent(release, helm)])
    if (!selection.effects.has(member) && !untouched.has(member)) selection.add(member, going);
  for (const gap of gapsFromHooks(manifest)) selection.gaps.add(gap);
  return selection;
}

function judgeResource(member: Member, { annotations }: ManifestObject): Effect {
  const policy = annotations[HELM_POLICY];
  if (policy === undefined) return { sure: true, why: `Helm deletes ${nameOf(member)}` };
  if (isHelmKeep(policy))
    return {
      kept: true,
      why: `Helm does not delete ${nameOf(member)}, because it has the annotation ${MARK.helmKeep}`,
    };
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
function markedButAbsent(release: Named, helmObjects: HelmObjects): [Member, Going][] {
  return helmObjects
    .markedFor(release)
    .filter(({ helm }) => !helm?.conflict && !helm?.keep)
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
  live: LiveObjects,
): void {
  const found = selected.filter(({ isUnread }) => !isUnread);
  const releases = new Set(found.flatMap(({ helm }) => helm?.release ?? []));
  if (releases.size > 0 && !releases.has(path(release)))
    throw new InputError(
      `the manifest's objects belong to the Helm release ${formatList([...releases].map((it) => excerpt(it)))}, and not to ${path(release)}.`,
    );
  const expected = manifest.find((object) => live.isRead(object) && !(HELM_HOOK in object.annotations));
  if (expected && found.length === 0)
    throw new InputError(
      `this cluster has none of the workloads or storage in the manifest of release ${path(release)}. For example, ${excerpt(nameOf(expected))} is missing. Check the namespace and the cluster.`,
    );
}

/**
 * Returns a warning for each Helm uninstall hook that is a Job or a Pod. The hook's program may delete storage, and the
 * forecast cannot tell that from the manifest.
 */
function gapsFromHooks(manifest: readonly ManifestObject[]): string[] {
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
