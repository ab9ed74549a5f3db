import { findKnownOperator, isStatefulSetClaim } from "../audit/evidence/origins.ts";
import type { ClusterIndex } from "../audit/join/cluster-index.ts";
import type { Graph, Member, Named } from "../model/inventory.ts";
import { kindKey, path } from "../model/names.ts";
import { formatList } from "../util/lists.ts";
import { command } from "../util/shell.ts";
import { excerpt } from "../util/text.ts";
import { type Going, nameOf, type Removal, type Selection } from "./removal.ts";

// An uninstall deletes the objects in the release's manifest. Helm stores the manifest in a Secret, and pv-auditor
// never reads that Secret. So this file estimates the manifest from the Helm annotations on live objects. When the user
// supplies the manifest, `release-manifest.ts` is used instead.

const CLAIM = "PersistentVolumeClaim";

export const isDeleteHook = (events: readonly string[] = []): boolean =>
  events.includes("pre-delete") || events.includes("post-delete");

export const adviceToGiveManifest = ({ namespace, name }: Named): string =>
  `For an exact forecast, save the output of ${command`helm get manifest ${name} -n ${namespace}`} and ` +
  `${command`helm get hooks ${name} -n ${namespace}`} in one file, and pass that file with --from.`;

const asUncertain = (why: string): Going => ({ sure: false, why });

/** What an uninstall does to each object that carries the release's Helm annotations. Empty if none does. */
export function selectByMarks(release: Named, { members }: Graph): Selection {
  const marked = members.filter(({ helm }) => helm?.release === path(release) && !helm.isCopy);
  const selection = new Map(marked.map((member) => [member, judgeByMarks(member)]));
  const namespaces = new Set([release.namespace, ...marked.map(({ namespace }) => namespace)]);
  return marked.length > 0 ? new Map([...possibleDeleteHooks(release, members, namespaces), ...selection]) : selection;
}

function judgeByMarks(member: Member): Going {
  const { keep, conflict } = member.helm ?? {};
  const name = nameOf(member);
  if (keep === "by-hand")
    return asUncertain(
      `${name} may be deleted: its helm.sh/resource-policy: keep annotation was added with kubectl, ` +
        "and Helm obeys that annotation only if it comes from the chart",
    );
  if (keep)
    return asUncertain(
      `${name} has the annotation helm.sh/resource-policy: keep, but may still be deleted: Helm ignores that ` +
        "keep annotation if it was added outside the chart, or if the chart wraps the object in a kind: List document",
    );
  if (conflict)
    return asUncertain(`${name} has the release's Helm annotations, but ${conflict}, so Helm may or may not delete it`);
  return { sure: true, why: `Helm deletes ${name}` };
}

/**
 * Finds the uninstall hooks that may belong to the release. Before Helm runs a hook, Helm deletes any existing object
 * with the hook's name. A hook has no annotation that names its release, so a match is never certain.
 */
export function possibleDeleteHooks(
  release: Named,
  members: readonly Member[],
  namespaces: ReadonlySet<string>,
): [Member, Going][] {
  const otherReleases = new Set(
    members.flatMap(({ helm }) => (helm?.release !== path(release) && helm?.release) || []),
  );
  const isOfAnother = ({ namespace, syncedBy = [] }: Member): boolean =>
    syncedBy.some((name) => otherReleases.has(path({ namespace, name })));
  return members
    .filter((it) => isDeleteHook(it.helm?.hooks) && namespaces.has(it.namespace) && !isOfAnother(it))
    .map((hook) => [hook, doubtAboutHook(hook)]);
}

export const doubtAboutHook = (hook: Member): Going =>
  asUncertain(
    `${nameOf(hook)} is a Helm hook, an object that Helm creates again during an uninstall, ` +
      "so Helm may delete the existing one",
  );

/**
 * Finds PVCs that may be in a release's manifest although they lack the release's Helm annotations. Helm deletes by
 * name, so an uninstall also deletes a PVC that someone has since recreated by hand, or moved to another release.
 */
export class UnmarkedClaims {
  readonly #release: Named;
  readonly #clusterIndex: ClusterIndex;
  readonly #removal: Removal;
  readonly #possible = new Set<Member>();

  constructor(release: Named, clusterIndex: ClusterIndex, removal: Removal) {
    this.#release = release;
    this.#clusterIndex = clusterIndex;
    this.#removal = removal;
    for (const claim of clusterIndex.inventory.claims) {
      const member = removal.reaches(claim.namespace) ? removal.find(CLAIM, claim) : undefined;
      if (!member) continue;
      const isControllers = claim.creators?.length
        ? isStatefulSetClaim(claim)
        : isStatefulSetClaim(claim) && clusterIndex.memberships(claim).length > 0;
      const isExplained = member.owners.length === 0 && (isControllers || findKnownOperator(claim));
      if (!isExplained && this.#isUnmarked(member, new Set())) this.#possible.add(member);
    }
  }

  /** Says that a PVC may be deleted, if the PVC lacks the release's Helm annotations but a removed workload uses it. */
  doubtAbout(member: Member): Going | undefined {
    if (member.helm?.release === path(this.#release)) return undefined;
    const user = this.#clusterIndex
      .workloadsNaming(member)
      .map((workload) => this.#removal.find(workload.kind, workload))
      .find(
        (workload) => this.#removal.going(workload) && (this.#removal.isNamed(workload) || this.#possible.has(member)),
      );
    return (
      user &&
      asUncertain(
        `${nameOf(user)} uses ${nameOf(member)}. That PVC is not annotated as part of the Helm release, ` +
          "but if the chart defines it, the uninstall deletes it",
      )
    );
  }

  /**
   * Builds one warning that lists the PVCs of unknown origin, any of which could be in the Helm release's manifest.
   * Only the PVCs in `atStake` are listed, which are those whose deletion would destroy data.
   */
  gaps(atStake: ReadonlySet<string>): string[] {
    const names = [...this.#possible].map(path).filter((name) => atStake.has(name));
    if (names.length === 0) return [];
    return [
      "the release's manifest (the list of what Helm installed) was not read, so the uninstall may also delete " +
        `these PVCs of unknown origin, and their data: ${formatList(names.map((name) => excerpt(name)))}`,
    ];
  }

  /**
   * Whether an object's origin is unknown, meaning that neither the object nor any of its owners is marked as part of a
   * Helm release or of another application.
   */
  #isUnmarked(member: Member, seen: Set<Member>): boolean {
    const { helm, syncedBy = [] } = member;
    const isOfAnotherApp = syncedBy.length > 0 && !syncedBy.some((name) => name.includes(this.#release.name));
    if (seen.has(member) || helm?.release || isOfAnotherApp) return false;
    seen.add(member);
    // A PVC that a pod owns is an ephemeral volume, whose data ends with that pod anyway.
    if (kindKey(member) === "Pod") return false;
    const owners = this.#removal.ownersOf(member);
    if (owners.length < member.owners.length) return false;
    return owners.every((owner) => this.#isUnmarked(owner, seen));
  }
}
