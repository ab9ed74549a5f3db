import { createHash } from "node:crypto";
import type { Examined } from "../audit/audit.ts";
import type { Named } from "../audit/inventory.ts";
import { keepNotesOn } from "../audit/keep-marks.ts";
import type { Offer, RuleName } from "../audit/report.ts";
import { day, path, shortName, splitPath } from "../audit/words.ts";
import { titleWithCluster } from "../report/text.ts";

/** The exact objects that an action may touch. A later object of the same name is not among them. */
export interface Target {
  cluster?: string;
  claim?: Named & { uid: string };
  /** The claim's name, whether the claim still exists or not. */
  claimName?: Named;
  volume?: { name: string; uid: string };
  /** The fresh volume that the claim's name is bound to now. */
  successor?: { name: string; uid: string };
  /** It has a `uid` in a cloud where a later disk can have the same id. */
  disk?: { id: string; region: string; uid?: string };
  snapshot?: { id: string; region: string };
}

/** What a finding's plans have in common. */
export interface Subject {
  scope: string;
  findingId: string;
  rule: RuleName;
  title: string;
  target: Target;
  sizeGiB: number | null;
  monthlyCost: number | null;
  /** The team or person that the finding named, so that the trail can be searched for it. */
  owner?: string;
  /** The claim that an orphaned disk once served. */
  formerClaim?: string;
  /** Its finding's key in the history, where that is not the first of `objectsOf`. */
  recordKey?: string;
  /** The disk is encrypted, so a delete must show that its key would allow a restore. */
  encrypted?: boolean;
  /** The live pods that mount a folder above the storage, and so could be using it. */
  parentMounts?: string[];
  /** The keep notes that the audit found. A keep may replace only these, and an unkeep may remove only these. */
  keepNotes?: string[];
}

/** What a person approves. */
export interface Plan extends Subject {
  kind: Offer | "restore";
  /** On a restore or an unkeep: the action to undo. `as` is the `namespace/name` to give the claim, if not its own. */
  undoes?: string;
  as?: string;
  /** On a restore of a delete that stopped with its volume in place: the policy goes back from Retain to Delete. */
  resetsPolicy?: true;
  /** On a restore of a delete that a later one finished: that later delete's snapshot. */
  fromSnapshot?: string;
  /** On a restore: the action to undo is a rebind, so only its reservation is ended. */
  undoesRebind?: true;
  /** On a restore: make the disk, and nothing in a cluster. */
  diskOnly?: true;
  /** In a batch: the alert route of its finding, which decides who may approve it. */
  route?: string;
  /** On a keep: why, and its last day. */
  reason?: string;
  until?: string;
}

export function subjectOf(scope: string, { finding, chain, parentMounts }: Examined): Subject {
  const { clusterIndex, claim, volume, disk, snapshot } = chain;
  const successor = volume && !claim ? clusterIndex?.successor(volume) : undefined;
  return {
    scope,
    findingId: finding.id,
    rule: finding.rule,
    title: titleWithCluster(finding),
    sizeGiB: finding.sizeGiB,
    monthlyCost: finding.monthlyCost,
    owner: finding.owner ?? undefined,
    encrypted: disk?.encrypted,
    parentMounts,
    keepNotes: keepNotesOn(chain),
    target: {
      cluster: clusterIndex?.name,
      claim: claim && { namespace: claim.namespace, name: claim.name, uid: claim.uid },
      claimName: finding.claim ? splitPath(finding.claim) : undefined,
      volume: volume && { name: volume.name, uid: volume.uid },
      successor: successor && { name: successor.name, uid: successor.uid },
      disk: disk && { id: disk.id, region: disk.region, uid: disk.uid },
      snapshot: snapshot?.region ? { id: snapshot.id, region: snapshot.region } : undefined,
    },
  };
}

export const digestOf = (...parts: unknown[]): string =>
  createHash("sha256").update(JSON.stringify(parts, inKeyOrder)).digest("hex").slice(0, 32);

const inKeyOrder = (_key: string, value: unknown): unknown =>
  value && typeof value === "object" && !Array.isArray(value)
    ? Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1)))
    : value;

/** Identifies a plan. What only describes the storage is left out, so that a link outlasts a change in it. */
export const planDigest = (plan: Plan): string =>
  digestOf({
    ...plan,
    monthlyCost: undefined,
    owner: undefined,
    formerClaim: undefined,
    route: undefined,
    recordKey: undefined,
    encrypted: undefined,
    parentMounts: undefined,
  });

/** Every name by which a person may know the storage. */
export const namesOf = ({ findingId, target, formerClaim }: Subject): string[] =>
  [
    findingId,
    target.claimName && path(target.claimName),
    formerClaim,
    target.volume?.name,
    target.disk?.id,
    target.disk?.uid && shortName(target.disk.id),
    target.snapshot?.id,
  ].filter((name) => name !== undefined);

/** The words by which the trail finds a note about the storage. */
export const searchTermsOf = (subject: Subject): string[] => [
  ...namesOf(subject),
  ...(subject.owner ? [subject.owner] : []),
];

/** A delete that the volume's provisioner carries out, with no snapshot and so no way back. */
export const isIrreversible = ({ kind, target }: Pick<Plan, "kind" | "target">): boolean =>
  kind === "delete" && !target.disk;

export const objectsOf = ({ target }: Pick<Plan, "target">): string[] =>
  [target.disk?.id, target.volume?.uid].filter((key) => key !== undefined);

export const recordKeyOf = (subject: Subject): string => subject.recordKey ?? objectsOf(subject)[0] ?? "";

/** The keys that an action locks while it runs. A keep locks none, so that it can run during a delete and stop it. */
export const locksOf = (plan: Plan): string[] => (plan.kind === "keep" ? [] : objectsOf(plan));

/** With its date, a keep's reason must fit a tag's 256 characters. */
export const LONGEST_REASON = 200;

/** Whether the text is a real day, written as `2027-01-31`, that has not passed. */
export const isLastDay = (text: string, now: number): boolean =>
  /^\d{4}-\d\d-\d\d$/.test(text) && !Number.isNaN(Date.parse(text)) && day(text) === text && text >= day(now);
