import { createHash } from "node:crypto";
import type { Examined } from "../audit/audit.ts";
import { keepNotesOn } from "../audit/evidence/keep-marks.ts";
import type { Named } from "../model/inventory.ts";
import { path, splitPath } from "../model/names.ts";
import type { Offer, RuleName } from "../model/report.ts";
import { namesOfFinding, titleWithCluster } from "../report/text.ts";
import { formatDay } from "../util/time.ts";

/** The exact objects that an action may touch. A later object of the same name is not among them. */
export interface Target {
  cluster?: string;
  claim?: Named & { uid: string };
  /** The PVC's name, whether the PVC still exists or not. */
  claimName?: Named;
  volume?: { name: string; uid: string };
  /** The new PV that the PVC's name is bound to now. */
  successor?: { name: string; uid: string };
  /** The disk has a `uid` in a cloud where a later disk can have the same id. */
  disk?: { id: string; region: string; uid?: string };
  snapshot?: { id: string; region: string };
}

/** The storage that a finding is about, which all its plans have in common. */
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
  /** The PVC that an orphaned disk once served. */
  formerClaim?: string;
  /**
   * The key under which the finding is stored. Set only if it differs from the default, which is the disk's id or else
   * the PV's uid.
   */
  recordKey?: string;
  /** The disk is encrypted, so a delete must show that its key would allow a restore. */
  encrypted?: boolean;
  /** For storage that is no cloud disk: how long a delete keeps its PV in quarantine. Without it, there is no way back. */
  quarantineMs?: number;
  /** Why handing the PV to its provisioner will not free the space. */
  freesNothing?: string;
  /** For the finding `deleted-but-wanted`: the id of the delete, if its record is at hand. */
  deletedBy?: string;
  /** The live pods that mount a folder above the storage, and so could be using it. */
  parentMounts?: string[];
  /**
   * The notes (reason and last day) on the storage's keep marks when it was audited. An action may replace or remove
   * only these, so that it cannot override a later keep.
   */
  keepNotes?: string[];
}

interface RestoreTerms {
  /** The id of the action to undo. */
  undoes: string;
  /** The `namespace/name` to give the restored PVC, if that differs from the original. */
  as?: string;
  /** The delete stopped with its PV in place, so the reclaim policy goes back from Retain to Delete. */
  resetsPolicy?: true;
  /**
   * The snapshot to restore from, if the delete being undone stopped half-way and a later delete finished the work and
   * took this snapshot.
   */
  fromSnapshot?: string;
  /** The action to undo is a rebind, so the restore only makes the reserved PV Released again. */
  undoesRebind?: true;
  /** Restore only the cloud disk, and create no PV or PVC. */
  diskOnly?: true;
}

interface DeleteTerms {
  /** The id of the delete whose quarantine this one ends, by handing the PV to its provisioner. */
  endsQuarantineOf?: string;
}

export interface KeepTerms {
  reason?: string;
  /** The keep's last day. */
  until?: string;
}

/**
 * A plan of one kind, with that kind's own fields. The other kinds' fields are typed as undefined, so that code can
 * read them on any plan.
 */
type PlanOf<Kind, Terms = object> = Subject &
  Terms & { [Key in Exclude<keyof (RestoreTerms & DeleteTerms & KeepTerms), keyof Terms>]?: undefined } & {
    kind: Kind;
    /** In a batch: the alert route of the plan's finding, which decides who may approve it. */
    route?: string;
  };

export type RestorePlan = PlanOf<"restore", RestoreTerms>;

/** What a person approves. */
export type Plan =
  | PlanOf<"delete", DeleteTerms>
  | PlanOf<"protect">
  | PlanOf<"rebind">
  | PlanOf<"keep", KeepTerms>
  | PlanOf<"unkeep", Partial<Pick<RestoreTerms, "undoes">>>
  | RestorePlan;

/** Makes a plan. The terms apply only to a keep. */
export const planOf = (subject: Subject, kind: Offer, terms: KeepTerms = {}): Plan =>
  kind === "keep" ? { ...subject, kind, ...terms } : { ...subject, kind };

export function subjectOf(scope: string, examined: Examined, quarantineMs?: number): Subject {
  const { finding, chain, parentMounts, freesNothing } = examined;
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
    quarantineMs: volume && volume.backing.type !== "disk" ? quarantineMs : undefined,
    freesNothing,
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
  createHash("sha256").update(JSON.stringify(parts, sortKeys)).digest("hex").slice(0, 32);

const sortKeys = (_key: string, value: unknown): unknown =>
  value && typeof value === "object" && !Array.isArray(value)
    ? Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1)))
    : value;

/**
 * A hash that identifies a plan. Descriptive fields such as the cost are left out, so that a link still works after
 * they change.
 */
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
    freesNothing: undefined,
    deletedBy: undefined,
    quarantineMs: plan.kind === "delete" ? plan.quarantineMs : undefined,
  });

/** Every name by which a person may know the storage. */
export const namesOf = ({ findingId, target: { claimName, volume, disk, snapshot }, formerClaim }: Subject): string[] =>
  namesOfFinding({
    id: findingId,
    claim: claimName ? path(claimName) : formerClaim,
    volume: volume?.name,
    disk: disk?.id,
    snapshot: snapshot?.id,
  });

/** The names and owner by which a search of the trail finds an entry about this storage. */
export const searchTermsOf = (subject: Subject): string[] => [
  ...namesOf(subject),
  ...(subject.owner ? [subject.owner] : []),
];

/**
 * Whether the plan deletes a PV with neither a snapshot nor a quarantine. The PV's provisioner then removes the data, which
 * cannot be restored.
 */
export const isIrreversible = (plan: Pick<Plan, "kind" | "target" | "quarantineMs">): boolean =>
  plan.kind === "delete" && !plan.target.disk && !isQuarantine(plan);

/** Whether the plan is a delete that ends with its PV in quarantine, where the data stays until a later action. */
export const isQuarantine = ({ kind, quarantineMs }: Pick<Plan, "kind" | "quarantineMs">): boolean =>
  kind === "delete" && quarantineMs !== undefined;

export const objectsOf = ({ target }: Pick<Plan, "target">): string[] =>
  [target.disk?.id, target.volume?.uid].filter((key) => key !== undefined);

export const recordKeyOf = (subject: Subject): string => subject.recordKey ?? objectsOf(subject)[0] ?? "";

/**
 * The keys that an action locks while it runs. A keep locks nothing, so that a keep can run during a delete and stop
 * that delete.
 */
export const locksOf = (plan: Plan): string[] => (plan.kind === "keep" ? [] : objectsOf(plan));

/** A keep's reason is stored with its last day in one cloud tag, whose value is limited to 256 characters. */
export const LONGEST_REASON = 200;

/** Whether the text is a real day, written as `2027-01-31`, that has not passed. */
export const isLastDay = (text: string, now: number): boolean =>
  /^\d{4}-\d\d-\d\d$/.test(text) &&
  !Number.isNaN(Date.parse(text)) &&
  formatDay(text) === text &&
  text >= formatDay(now);
