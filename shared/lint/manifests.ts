import { readFile } from "node:fs/promises";
import { basename, dirname, join, sep } from "node:path";
import { filesIn, isFolder } from "../inventory/dumps/folder.ts";
import { groupOf, labelsOf } from "../kubernetes/objects/metadata.ts";
import type { Labels } from "../model/inventory.ts";
import { badFile, isRecord, nameOfFile, readSource } from "../util/documents.ts";
import { InputError } from "../util/errors.ts";
import { valueAt } from "../util/fields.ts";
import { commandOf } from "../util/shell.ts";
import { type FieldPath, Lines } from "./lines.ts";

/** One Kubernetes object, as it is written in a manifest file. */
export interface Written {
  file: string;
  group: string;
  kind: string;
  namespace: string;
  name: string;
  labels: Labels;
  annotations: Labels;
  /**
   * The annotations of the YAML document's top-level object. For an item of a List, these are the List's annotations.
   */
  documentAnnotations: Labels;
  body: Record<string, unknown>;
  /** Whether the object's file is the output of `helm template`. */
  isFromHelm: boolean;
  locate(path: FieldPath): { line: number; text: string; template?: string };
}

const SOURCE_COMMENT = /^# Source: (.+)/;
/**
 * Matches a Go or Jinja template placeholder at the start of a key or value. A placeholder inside quotes is not
 * matched, because it is valid YAML.
 */
const UNQUOTED_PLACEHOLDER = /(^[ \t-]*|^[ \t-]*[\w./-]+: +|": *)[\w./-]*\{[{%]/m;
const HELM_OUTPUT = /^---\r?\n# Source: /;

/** Thrown for a template or a Helm chart, which must be rendered before it can be linted. */
class UnrenderedError extends InputError {
  readonly skipped: Skipped;

  constructor(skipped: Skipped) {
    super(`${nameOfFile(skipped.file)}: ${skipped.reason}`);
    this.skipped = skipped;
  }
}

const unrenderedTemplate = (file: string): UnrenderedError =>
  new UnrenderedError({
    file,
    reason:
      "it is a template that has not been rendered. Pass the rendered output instead, such as the output of: " +
      "helm template CHART",
  });

const unrenderedChart = (folder: string): Skipped => ({
  file: folder,
  reason: `it is a Helm chart, which has not been rendered. Pass the output of: ${commandOf(["helm", "template", folder]).slice(1, -1)}`,
});

export interface Skipped {
  file: string;
  reason: string;
}

export interface Manifests {
  objects: Written[];
  /** The Helm charts and templates in a folder that were skipped because they have not been rendered. */
  skipped: Skipped[];
  /**
   * The path of a `kustomization.yaml` file, if the folder has one. In that case, what gets applied to the cluster is
   * Kustomize's output, which may differ from the files in the folder.
   */
  kustomization?: string;
}

/** Reads the manifests in a file, in a folder or, for `-`, on standard input. */
export async function readManifests(argument: string): Promise<Manifests> {
  if (argument !== "-" && (await isFolder(argument))) return readFolder(argument);
  const { objects, others } = await objectsIn(argument);
  if (objects.length === 0 && others > 0)
    throw badFile(argument, "it holds no Kubernetes objects. Each object needs an apiVersion and a kind field.");
  return { objects, skipped: [] };
}

async function readFolder(folder: string): Promise<Manifests> {
  const files = (await filesIn(folder, /^(\..+|node_modules)$/)).filter((file) => /\.(ya?ml|json)$/i.test(file));
  const isIn = (file: string, parent: string): boolean => parent === "." || file.startsWith(parent + sep);
  const allCharts = files
    .filter((file) => basename(file) === "Chart.yaml")
    .map(dirname)
    .filter((chart) => files.some((file) => isIn(file, join(chart, "templates"))));
  const charts = allCharts.filter((chart) => !allCharts.some((outer) => outer !== chart && isIn(chart, outer)));

  const found: Written[][] = [];
  const skipped = charts.map(unrenderedChart);
  for (const file of files.filter((file) => !charts.some((chart) => isIn(file, chart))))
    try {
      found.push((await objectsIn(file)).objects);
    } catch (error) {
      // A repository has other YAML files too, so a file that is not a manifest is skipped even if it does not parse.
      if (!(await looksLikeManifest(file))) continue;
      if (!(error instanceof UnrenderedError)) throw error;
      skipped.push(error.skipped);
    }

  const objects = found.flat();
  const kustomization = files.find((file) => /^kustomization\.ya?ml$/i.test(basename(file)));
  if (objects.length > 0) return { objects, skipped, kustomization };
  if (skipped[0]) throw new UnrenderedError(skipped[0]);
  throw badFile(folder, "it is a folder with no manifests in .yaml, .yml or .json files.");
}

/** Whether a file has an `apiVersion` or `kind` key. Zero bytes are dropped so that UTF-16 files match too. */
const looksLikeManifest = async (file: string): Promise<boolean> =>
  /\b(apiVersion|kind)"?\s*:/.test((await readFile(file, "latin1")).replaceAll("\0", ""));

async function objectsIn(file: string): Promise<{ objects: Written[]; others: number }> {
  const { text, documents } = await readSource(file, {
    allowsRepeats: true,
    explain: (unparsed) =>
      UNQUOTED_PLACEHOLDER.test(unparsed) && !HELM_OUTPUT.test(unparsed) ? unrenderedTemplate(file) : undefined,
  });
  const isFromHelm = /^# Source: /m.test(text);
  let lines: Lines | undefined;
  const objects: Written[] = [];
  let others = 0;

  const add = (body: unknown, document: number, at: FieldPath, implied: object = {}): void => {
    if (Array.isArray(body)) {
      for (const [index, item] of body.entries()) add(item, document, [...at, index], implied);
      return;
    }
    const { apiVersion, kind, items } = { ...implied, ...(isRecord(body) ? body : {}) } as Record<string, unknown>;
    if (!isRecord(body) || typeof kind !== "string") {
      if (isRecord(body) && "apiVersion" in body && ("spec" in body || "items" in body))
        throw badFile(file, `document ${document + 1} has no kind. Is it cut off?`);
      if (body !== null && body !== undefined) others++;
    } else if (kind.endsWith("List") && Array.isArray(items))
      add(items, document, [...at, "items"], kind === "List" ? {} : { apiVersion, kind: kind.slice(0, -4) });
    else {
      const [namespace = "", name = "(unnamed)"] = ["namespace", "name"].map(
        (field) => valueAt(body, ["metadata", field]) ?? undefined,
      );
      if (isUnrendered(body, kind, name)) throw unrenderedTemplate(file);
      objects.push({
        file,
        kind,
        body,
        isFromHelm,
        group: groupOf(apiVersion),
        namespace: String(namespace),
        name: String(name),
        labels: marksOf(body, "labels"),
        annotations: marksOf(body, "annotations"),
        documentAnnotations: marksOf(documents[document], "annotations"),
        locate(path) {
          lines ??= new Lines(text);
          const first = lines.lineOf(document, []);
          const line = lines.lineOf(document, [...at, ...path]);
          return { line, text: lines.textOf(line), template: isFromHelm ? templateAbove(first, lines) : undefined };
        },
      });
    }
  };
  for (const [index, document] of documents.entries()) add(document, index, []);
  return { objects, others };
}

const marksOf = (object: unknown, field: "labels" | "annotations"): Labels =>
  labelsOf([valueAt(object, ["metadata", field])].find(isRecord));

/**
 * Detects an unrendered template that still parses as YAML, because its `{{ ... }}` placeholders are in quotes. Only
 * fields that affect storage, such as `storageClassName`, are checked. In other fields, `{{` may be literal text.
 */
function isUnrendered(body: Record<string, unknown>, kind: string, name: unknown): boolean {
  const { volumeClaimTemplates, persistentVolumeClaimRetentionPolicy } = isRecord(body.spec)
    ? body.spec
    : ({} as Record<string, unknown>);
  const deciding = [
    name,
    ...(kind === "StorageClass" ? [body.reclaimPolicy] : []),
    ...(kind.startsWith("PersistentVolume")
      ? ["storageClassName", "persistentVolumeReclaimPolicy"].map((field) => valueAt(body, ["spec", field]))
      : []),
    ...(kind === "StatefulSet"
      ? [
          valueAt(body, ["spec", "replicas"]),
          JSON.stringify([volumeClaimTemplates, persistentVolumeClaimRetentionPolicy])
            .split('"')
            .find((text) => text.includes("{{")),
        ]
      : []),
  ];
  return deciding.some((value) => typeof value === "string" && hasPlaceholder(value));
}

/**
 * Whether the text has a `{{ ... }}` placeholder. A regular expression is not used, because it would take quadratic
 * time on a long run of opening braces.
 */
const hasPlaceholder = (text: string): boolean => text.includes("{{") && text.lastIndexOf("}}") > text.indexOf("{{");

function templateAbove(first: number, lines: Lines): string | undefined {
  for (let line = first - 1; line > 0 && !lines.textOf(line).startsWith("---"); line--) {
    const template = lines.textOf(line).match(SOURCE_COMMENT)?.[1];
    if (template) return template;
  }
  return undefined;
}
