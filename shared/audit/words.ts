import type { Backing, Named, Resource, Volume } from "./inventory.ts";
import { onceEach } from "./once.ts";

export const path = ({ namespace, name }: Named): string => (namespace ? `${namespace}/${name}` : name);

export function splitPath(text: string): Named {
  const slash = text.indexOf("/");
  return { namespace: text.slice(0, Math.max(slash, 0)), name: text.slice(slash + 1) };
}

/** Findings give dates, never ages, so that an unchanged estate gives unchanged text. */
export const day = (time: number | string): string => new Date(time).toISOString().slice(0, 10);

// Numbers and lists are written without Intl, whose loading would be a tenth of an audit of a small file.
export const grouped = (number: number | string): string =>
  String(number).replace(/\B(?=(\d{3})+(\.|$))(?<!\..*)/g, ",");

export const plural = (count: number, noun: string): string => `${grouped(count)} ${noun}${count === 1 ? "" : "s"}`;

export const capitalised = (text: string): string => text.charAt(0).toUpperCase() + text.slice(1);

/** Adds a capital and a full stop. A name such as `shop/data` keeps its case, even at the start. */
export const sentence = (text: string): string =>
  (/[.?]$/.test(text) ? text : `${text}.`).replace(/^[a-z]+(?=[ ,.'])/, capitalised);

/** Sorts a list and cuts it short, so that text depends neither on input order nor on the size of the estate. */
export function some(items: readonly string[], most: number): string[] {
  const sorted = [...new Set(items)].sort();
  return sorted.length <= most ? sorted : [...sorted.slice(0, most), `${sorted.length - most} more`];
}

export const inOrder = (items: readonly string[]): ReadonlySet<string> => new Set(items.toSorted());

const unionOf = onceEach((a: ReadonlySet<string>) => onceEach((b: ReadonlySet<string>) => inOrder([...a, ...b])));

/** As `some`, for sets that `inOrder` made. Large sets are merged only once, so many calls can share them cheaply. */
export function someOfAll(sets: readonly ReadonlySet<string>[], most: number): string[] {
  const [first = new Set<string>(), ...others] = sets.toSorted((a, b) => b.size - a.size);
  const largest = others.filter(({ size }) => size > most).reduce((all, set) => unionOf(all)(set), first);
  const rest = others.filter(({ size }) => size <= most);
  const chosen = new Set(rest.flatMap((set) => [...set].filter((item) => !largest.has(item))));
  const count = largest.size + chosen.size;
  const enough = chosen.size + most;
  for (const item of largest) if (chosen.add(item).size >= enough) break;
  return [...[...chosen].sort().slice(0, most), ...(count > most ? [`${count - most} more`] : [])];
}

export const MOST_LISTED = 5;

export const inProse = (items: readonly string[]): string =>
  items.length > 1 ? `${items.slice(0, -1).join(", ")} and ${items.at(-1)}` : items.join("");

export const listed = (items: readonly string[]): string => inProse(some(items, MOST_LISTED));

// A backtick would end the span that marks a command, so it is written as an octal escape.
const quote = (word: string): string =>
  /^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''").replaceAll("`", () => "'$'\\140''")}'`;

/** A command to suggest, in backticks. Each value is one shell word, whatever it holds. */
export const command = (parts: TemplateStringsArray, ...values: string[]): string =>
  `\`${String.raw({ raw: parts }, ...values.map(quote))}\``;

export const commandOf = (words: readonly string[]): string => `\`${words.map(quote).join(" ")}\``;

export const setPolicy = (volume: string, policy: string): string =>
  command`kubectl patch pv ${volume} -p ${JSON.stringify({ spec: { persistentVolumeReclaimPolicy: policy } })}`;

/** A sentence to follow any advice to set Retain, with a space before it. Empty if nothing would undo that. */
export const ifRetainIsUndone = ({ policyComesFrom, policy }: Volume): string =>
  policyComesFrom
    ? ` The next ${policyComesFrom} would set ${policy} again, so write Retain in the volume's manifest too.`
    : "";

/** Escapes backticks in free text, which could otherwise pass it off as a suggested command. */
export const withoutBackticks = (text: string): string => text.replaceAll("`", "\\u0060");

export const clipped = (text: string, most: number): string =>
  text.length <= most ? text : `${text.slice(0, most - 1).replace(/[\ud800-\udbff]$/, "")}…`;

/** Clips and escapes text that pv-auditor did not write, so that it is safe to put in a sentence. */
export const excerpt = (text: string, most = 120): string => withoutBackticks(clipped(text, most));

export const markText = (key: string, value: string): string => excerpt(value ? `${key}=${value}` : key, 200);

/** The last part of an id that is a path. Any other id is its own short name. */
export const shortName = (id: string): string => id.slice(id.lastIndexOf("/") + 1);

export const resourceName = ({ plural, group }: Resource): string => (group ? `${plural}.${group}` : plural);

export const place = (backing: Backing): string => excerpt(describe(backing), 500);

function describe(backing: Backing): string {
  switch (backing.type) {
    case "disk":
      return `disk ${backing.id.includes("/UNSPECIFIED/") ? shortName(backing.id) : backing.id}`;
    case "node-path":
      return `${backing.path} on ${backing.node ? `node ${backing.node}` : "whichever node ran its pod"}`;
    case "nfs":
      return `NFS export ${backing.server}:${backing.path}`;
    case "csi":
      return `${backing.handle} (driver ${backing.driver})`;
    case "other":
      return "the storage that the volume's spec names";
  }
}

export const compare = (a: string, b: string): number => (a < b ? -1 : a > b ? 1 : 0);

export const isClaimPath = (text: string): boolean =>
  /^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?\/[a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?$/.test(text);

export const kindKey = ({ kind, group }: Pick<Resource, "kind" | "group">): string =>
  group ? `${kind}.${group}` : kind;

const SHORT_KINDS: Record<string, string> = {
  ...{
    pv: "persistentvolume",
    pvc: "persistentvolumeclaim",
    po: "pod",
    ns: "namespace",
    cm: "configmap",
    svc: "service",
  },
  ...{ sts: "statefulset", deploy: "deployment", ds: "daemonset", rs: "replicaset", cj: "cronjob" },
  ...{ crd: "customresourcedefinition", chi: "clickhouseinstallation", sc: "storageclass" },
};

/** Whether a person means this kind, as kubectl would take it: `StatefulSet`, `statefulsets.apps` or `sts`. */
export function isKindCalled({ kind, group, plural }: Resource, text: string): boolean {
  const [name = "", ...domain] = text.toLowerCase().split(".");
  const isNamed = [kind.toLowerCase(), plural].some((it) => it === name || it === SHORT_KINDS[name]);
  return isNamed && (domain.length === 0 || domain.join(".") === group);
}
