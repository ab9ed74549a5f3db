import { changedAt, claimPathOf, diskIdOf, livePods, regionOf } from "../chain.ts";
import type { Owner, Volume } from "../inventory.ts";
import { fits } from "../placement.ts";
import type { Site } from "../site.ts";
import { command, day, listed, path, place } from "../words.ts";
import type { Diagnosis, Rule } from "./rule.ts";

const broken = (diagnosis: Omit<Diagnosis, "verdict" | "actions"> & Partial<Diagnosis>): Diagnosis => ({
  verdict: "broken",
  actions: [],
  ...diagnosis,
});

/** Local volume provisioners make the node the owner, on purpose. */
const staleOwners = (volume: Volume, site: Site): Owner[] =>
  volume.owners.filter(({ kind, name }) => kind !== "Node" || !site.nodes.has(name));

export const staleOwner: Rule = ({ site, volume }, estate) => {
  if (!site || volume?.phase !== "Released" || !estate.isSettled(changedAt(volume))) return undefined;
  const owners = staleOwners(volume, site).filter(
    ({ kind }) => kind !== "Node" || !estate.coverage.lacks(site, "nodes"),
  );
  if (owners.length === 0) return undefined;
  const names = listed(owners.map(({ kind, name }) => `${kind} ${name}`));
  const claim = volume.claimRef ? path(volume.claimRef) : "its claim";
  return broken({
    rule: "stale-owner",
    cause: "Stale owner reference",
    summary: `Volume ${volume.name} still names ${names} as its owner and remembers the deleted claim ${claim}, so a reinstall can neither adopt nor bind it.`,
    evidence: [
      `It is Released, and its ownerReferences name ${names}.`,
      "Its claimRef holds the old claim's uid, which no new claim can have.",
    ],
    remedy: `Rebind it: that drops the owner reference and the stale uid, keeps the data, and reserves the volume for ${claim}. Then install again.`,
    prevention:
      "Manage the volume apart from the app. A volume is cluster-wide, so Kubernetes never collects it for a namespaced owner.",
    actions: ["rebind"],
  });
};

export const blockedRebind: Rule = ({ site, volume }, estate) => {
  if (!site || volume?.phase !== "Released" || !estate.isSettled(changedAt(volume))) return undefined;
  const waiting = site
    .claimsFor(volume)
    .filter((claim) => claim.phase === "Pending" && estate.isSettled(claim.createdAt));
  if (waiting.length === 0) return undefined;
  const old = volume.claimRef ? path(volume.claimRef) : "another claim";
  const sameName = waiting.some((claim) => path(claim) === old);
  return broken({
    rule: "blocked-rebind",
    cause: "Claim waits for a Released volume",
    summary: `Claim ${listed(waiting.map(path))} stays Pending, because volume ${volume.name} still remembers the uid of the deleted claim ${old}.`,
    evidence: waiting
      .map((claim) => `PersistentVolumeClaim ${path(claim)} has waited since ${day(claim.createdAt)}.`)
      .sort(),
    remedy: sameName
      ? "Rebind the volume: that drops the stale uid, and the claim binds to its old data."
      : `The data belonged to ${old}, so rebind is not offered. If the waiting claim may have it, point spec.claimRef at that claim, without a uid: ${command`kubectl edit pv ${volume.name}`}.`,
    prevention:
      "Keep the claim across reinstalls (helm.sh/resource-policy: keep), so that its volume is never released.",
    actions: sameName ? ["rebind"] : [],
  });
};

export const missingDisk: Rule = (chain, estate) => {
  const { volume } = chain;
  if (!volume || !estate.coverage.isDiskMissing(chain) || !estate.isSettled(changedAt(volume))) return undefined;
  const disk = diskIdOf(chain) ?? "";
  const region = regionOf(chain) ?? "";
  return broken({
    rule: "missing-disk",
    cause: "Disk deleted outside Kubernetes",
    summary: `Volume ${volume.name} names disk ${disk}, which no longer exists, so no pod can mount it.`,
    evidence: [`The volume is ${volume.phase}, and the full list of disks in ${region} does not have ${disk}.`],
    remedy: `Look in the Recycle Bin, and for a snapshot: ${command`aws ec2 describe-snapshots --region ${region} --filters ${`Name=volume-id,Values=${disk}`}`}. If there is none, the data is gone: delete the claim and the volume.`,
    prevention: "Keep clean-up scripts away from disks tagged ebs.csi.aws.com/cluster: a detached disk may be in use.",
  });
};

export const strandedVolume: Rule = ({ site, volume, pods }, estate) => {
  if (!site || !volume || volume.affinity.length === 0) return undefined;
  const stuck = pods.filter((pod) => pod.phase === "Pending" && !pod.node && estate.isSettled(pod.createdAt));
  if (stuck.length === 0 || estate.coverage.lacks(site, "nodes")) return undefined;
  if (site.cluster.nodes.some((node) => fits(node, volume))) return undefined;
  const needs = volume.affinity
    .map((term) =>
      term.map(({ key, operator, values = [] }) => `${key} ${operator} ${values.join(",")}`.trim()).join(" and "),
    )
    .join(", or ");
  const names = listed(stuck.map((pod) => `Pod ${path(pod)}`));
  return broken({
    rule: "stranded-volume",
    cause: "No node fits the volume",
    summary: `${names} cannot be scheduled, because no node can reach volume ${volume.name}.`,
    evidence: [`The volume needs a node with ${needs}, and there is none.`],
    remedy: "Add a node that fits, or copy the data to where the nodes are and bind the claim to the copy.",
    prevention:
      "Keep a node group in every zone that has volumes, set volumeBindingMode: WaitForFirstConsumer on the class, and move local data before its node is removed.",
  });
};

export const staleAttachment: Rule = ({ site, volume, attachment }, estate) => {
  if (!site) return undefined;
  const stale = (attachment ? [attachment] : site.attachmentsByVolume.get(volume?.name)).filter(
    ({ node, createdAt }) => !site.nodes.has(node) && estate.isSettled(createdAt),
  );
  if (stale.length === 0 || estate.coverage.lacks(site, "nodes")) return undefined;
  const first = stale.map(({ name }) => name).sort()[0] ?? "";
  return broken({
    rule: "stale-attachment",
    cause: "Attached to a node that is gone",
    summary: `Volume ${stale[0]?.volumeName ?? stale[0]?.diskId ?? first} is still attached to ${listed(stale.map(({ node }) => node))}, a node that is gone, so it can be neither mounted elsewhere nor deleted.`,
    evidence: stale
      .map(({ name, node }) => `VolumeAttachment ${name} names node ${node}, which does not exist.`)
      .sort(),
    remedy: `Make sure that the machine is really off, then run ${command`kubectl delete volumeattachment ${first}`}. If that hangs, read the attacher's log rather than clear its finalizer.`,
    prevention:
      "Drain nodes before they are terminated, and keep the CSI node plugin running until volumes are detached.",
  });
};

export const stuckTerminating: Rule = (chain, estate) => {
  const { site, claim, volume, pods } = chain;
  const held = [claim, volume].find((object) => object?.deletedAt !== undefined && estate.isSettled(object.deletedAt));
  if (!site || !held?.deletedAt || held.finalizers.length === 0 || livePods(chain).length > 0) return undefined;
  if (volume?.phase === "Bound" && !claim && estate.coverage.lacks(site, "claims")) return undefined;
  if (claim && estate.coverage.lacks(site, "pods")) return undefined;
  const what = held === claim ? `Claim ${claimPathOf(chain)}` : `Volume ${held.name}`;
  const finished = listed(pods.map((pod) => `Pod ${path(pod)}`));
  const holder =
    held === claim
      ? finished && `${finished} has finished, but holds the claim until it is deleted.`
      : claim && `Claim ${path(claim)} is still bound to it, and holds it until that is deleted.`;
  return broken({
    rule: "stuck-terminating",
    cause: "Held by a finalizer",
    summary: `${what} was deleted on ${day(held.deletedAt)}, and ${listed(held.finalizers)} still holds it.`,
    evidence: [`Its finalizers are ${held.finalizers.join(", ")}.`, ...(holder ? [holder] : [])],
    remedy: `${holder || "Find the controller behind the finalizer, and mend what its log complains of."} Clearing a finalizer by hand skips the clean-up and can strand the data.`,
    prevention:
      "Remove drivers and operators last, after the objects that they finalize, and set ttlSecondsAfterFinished on Jobs.",
  });
};

export const backingDataLeft: Rule = ({ site, vanished }, estate) => {
  if (!vanished || (site && estate.coverage.lacks(site, "volumes"))) return undefined;
  if (!site && estate.coverage.mayExist(vanished.cluster)) return undefined;
  const where = place(vanished.backing);
  return broken({
    rule: "backing-data-left",
    cause: "Volume object deleted, data left",
    summary: `Volume ${vanished.name} has vanished, and its data is probably still at ${where}.`,
    evidence: [
      `An earlier audit saw it retained or released${vanished.claim ? `, for claim ${vanished.claim}` : ""}.`,
      "No volume names that path now. pv-auditor cannot look at the path itself.",
    ],
    remedy: `Check ${where}, remove what nobody needs, and dismiss this finding.`,
    prevention: "Free a volume by setting its policy to Delete, and let its provisioner remove both data and object.",
  });
};
