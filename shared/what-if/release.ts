import { findKnownOperator, isStatefulSetClaim } from "../audit/evidence/origins.ts";
import type { ClusterIndex } from "../audit/join/cluster-index.ts";
import type { Graph, Member, Named } from "../model/inventory.ts";
import { kindKey, path } from "../model/names.ts";
import { formatList } from "../util/lists.ts";
import { command } from "../util/shell.ts";
import { excerpt } from "../util/text.ts";
import { type Going, nameOf, type Removal, type Selection } from "./removal.ts";

// Helm uninstalls what the release's stored manifest holds. That manifest is in a Secret, which pv-auditor never reads.
// This file estimates it from the annotations on live objects. `release-manifest.ts` uses the manifest itself, if it is
// given.

const CLAIM = "PersistentVolumeClaim";

export const isDeleteHook = (events: readonly string[] = []): boolean =>
  events.includes("pre-delete") || events.includes("post-delete");

export const adviceToGiveManifest = ({ namespace, name }: Named): string =>
  `For an exact forecast, give --from the output of ${command`helm get manifest ${name} -n ${namespace}`} and ${command`helm get hooks ${name} -n ${namespace}`}.`;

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
      `${name} got its resource-policy: keep from kubectl, and Helm heeds only the one in its own manifest`,
    );
  if (keep)
    return asUncertain(
      `${name} has resource-policy: keep, but Helm ignores one that is inside a List or is not in its own manifest`,
    );
  if (conflict)
    return asUncertain(`${name} has the release's Helm annotations, but ${conflict}, so Helm may or may not delete it`);
  return { sure: true, why: `Helm deletes ${name}` };
}

/** Before Helm runs a hook, it deletes that hook's earlier object. A hook has no mark that names its release. */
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
    .map((hook) => [
      hook,
      asUncertain(`${nameOf(hook)} is a Helm hook that runs at an uninstall, which may delete it`),
    ]);
}

/**
 * Finds PVCs that a release could hold although they have none of its marks. Helm deletes by name, so it also deletes
 * an object of its manifest that someone has since made again by hand, or handed to another release.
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

  /** A doubt about a PVC that lacks the release's Helm annotations, and that one of the removed workloads names. */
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
        `${nameOf(user)} uses ${nameOf(member)}, which lacks the release's Helm annotations but may still be in its manifest`,
      )
    );
  }

  /**
   * The coverage gap for all other PVCs without Helm's annotations. `atStake` holds the PVCs whose deletion would
   * destroy data.
   */
  gaps(atStake: ReadonlySet<string>): string[] {
    const names = [...this.#possible].map(path).filter((name) => atStake.has(name));
    if (names.length === 0) return [];
    return [
      `the release's manifest was not read, and may hold a PVC that nothing else accounts for: ${formatList(names.map((name) => excerpt(name)))}`,
    ];
  }

  /** Whether nothing shows where an object came from, nor where the objects that own it came from. */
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
