import { type Chain, diskIdOf } from "./chain.ts";
import type { Estate } from "./estate.ts";
import type { Claim, Metadata, Volume } from "./inventory.ts";
import { findMark, SYNCED_BY } from "./knowledge/marks.ts";
import { TAGS } from "./knowledge/tags.ts";
import { isWanted, type Site } from "./site.ts";
import { path } from "./words.ts";

const SNAPSHOT_SOURCE_FINALIZER = "snapshot.storage.kubernetes.io/pvc-as-source-protection";

/** Everything that may come back for the chain's data, each as a clause. */
export function referrersOf(chain: Chain, estate: Estate): string[] {
  const { site, claim, volume } = chain;
  return [
    ...chain.pods.map((pod) => `Pod ${path(pod)} (${pod.phase}) names it`),
    ...(site && claim ? ofClaim(claim, site) : []),
    ...(site && volume ? ofVolume(volume, site) : []),
    ...ofStorage(chain, estate),
  ];
}

function* ofClaim(claim: Claim, site: Site): Generator<string> {
  for (const workload of site.workloadsNaming(claim)) yield `${workload.kind} ${path(workload)} names it`;
  for (const member of site.memberships(claim))
    if (isWanted(member))
      yield `${member.workload.kind} ${path(member.workload)} needs it for replica ${member.ordinal}`;
  for (const clone of site.clonesByClaim.get(claim))
    yield `PersistentVolumeClaim ${path(clone)} has it as its data source`;
  for (const owner of claim.owners) yield `${owner.kind} ${claim.namespace}/${owner.name} owns it`;
  if (claim.finalizers.includes(SNAPSHOT_SOURCE_FINALIZER)) yield "a VolumeSnapshot of it is not finished";
  if (claim.usage?.unused === false) yield "its Unused condition says that a pod uses it";
  yield* syncers(claim);
}

function* ofVolume(volume: Volume, site: Site): Generator<string> {
  for (const claim of site.claimsFor(volume))
    yield `PersistentVolumeClaim ${path(claim)} (${claim.phase}) is waiting for it`;
  // A workload that outlives its claim suggests that the claim was deleted by mistake.
  if (volume.claimRef && !site.namesake(volume))
    for (const user of site.usersOf(volume.claimRef))
      yield `${user} still wants a claim named ${path(volume.claimRef)}`;
  const nodesKnown = !site.cluster.unread.some(({ list }) => list === "nodes");
  for (const { name, node, attached } of site.attachmentsByVolume.get(volume.name))
    if (attached && (!nodesKnown || site.nodes.has(node))) yield `VolumeAttachment ${name} holds it on node ${node}`;
  yield* syncers(volume);
}

function* syncers({ labels, annotations }: Metadata): Generator<string> {
  const synced = findMark(SYNCED_BY, labels, annotations);
  if (synced) yield `${synced.mark.by} would make it again (${synced.text})`;
}

function* ofStorage(chain: Chain, estate: Estate): Generator<string> {
  const { volume, disk } = chain;
  for (const other of estate.sharers(chain))
    if (other !== chain)
      yield `PersistentVolume ${other.volume?.name} in cluster ${other.site?.name} names the same storage`;
  const handle = volume?.backing.type === "csi" ? volume.backing.handle : diskIdOf(chain);
  for (const snapshot of estate.unfinishedSnapshots.get(handle)) yield `${snapshot} of it is not finished`;
  for (const namer of estate.inlineNamers.get(handle)) yield `${namer} names its disk directly`;
  for (const pod of estate.podsByDisk.get(handle)) yield `Pod ${path(pod)} names its disk directly`;
  for (const instance of disk?.attachedTo ?? []) yield `its disk is attached to ${instance ?? "a managed resource"}`;
  if (disk?.state === "in-use" && disk.attachedTo.length === 0) yield "its disk is attached";
  if (disk && !volume) yield* awaitedBy(disk.tags, estate);
}

/** A provisioner that made the disk and has not yet written its volume will pick it up again. */
function* awaitedBy(tags: Metadata["labels"], estate: Estate): Generator<string> {
  for (const site of estate.sites) {
    const claim = site.claim({ namespace: tags[TAGS.claimNamespace] ?? "", name: tags[TAGS.claimName] ?? "" });
    if (claim?.phase === "Pending" && tags[TAGS.volumeName] === `pvc-${claim.uid}`)
      yield `PersistentVolumeClaim ${path(claim)} is still waiting for it`;
  }
}
