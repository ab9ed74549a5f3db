import { readFile } from "node:fs/promises";
import { basename, dirname, join, sep } from "node:path";
import type { Labels } from "../audit/inventory.ts";
import { commandOf } from "../audit/words.ts";
import { badFile, isRecord, readSource } from "../files/documents.ts";
import { filesIn, isFolder } from "../files/folder.ts";
import { type FieldPath, Lines } from "../files/lines.ts";
import { groupOf, labelsOf } from "../kubernetes/metadata.ts";

/** One object, as it is written. */
export interface Written {
  file: string;
  group: string;
  kind: string;
  namespace: string;
  name: string;
  labels: Labels;
  annotations: Labels;
  body: Record<string, unknown>;
  /** Whether its file is what `helm template` printed. */
  isFromHelm: boolean;
  locate(path: FieldPath): { line: number; text: string; template?: string };
}

export function valueAt(value: unknown, path: FieldPath): unknown {
  return path.reduce(
    (node: unknown, step) =>
      typeof node === "object" && node !== null ? (node as Record<string, unknown>)[step] : undefined,
    value,
  );
}

const SOURCE_COMMENT = /^# Source: (.+)/;
const PLACEHOLDER = /\{\{.*\}\}/;
const RENDER_IT =
  "it is a template that has not been rendered. Lint what comes out, as in: helm template CHART | pv-auditor lint -";

export async function readManifests(argument: string): Promise<Written[]> {
  if (argument === "-" || !(await isFolder(argument))) {
    const { objects, others } = await objectsIn(argument);
    if (objects.length === 0 && others > 0)
      throw badFile(argument, "it holds no Kubernetes objects, which have an apiVersion and a kind.");
    return objects;
  }
  const files = (await filesIn(argument, /^(\..+|node_modules)$/)).filter((file) => /\.(ya?ml|json)$/i.test(file));
  const chart = files.find(
    (file) =>
      basename(file) === "Chart.yaml" &&
      files.some((other) => other.startsWith(join(dirname(file), "templates") + sep)),
  );
  if (chart)
    throw badFile(
      dirname(chart),
      `it is a Helm chart, which has not been rendered. Run: ${commandOf(["helm", "template", dirname(chart)]).slice(1, -1)} | pv-auditor lint -`,
    );
  const found: Written[][] = [];
  for (const file of files)
    found.push(
      await objectsIn(file).then(
        ({ objects }) => objects,
        // A repository has other YAML too, which is not this command's to judge.
        async (error) =>
          /\b(apiVersion|kind)"?\s*:/.test(await readFile(file, "latin1").then((text) => text.replaceAll("\0", "")))
            ? Promise.reject(error)
            : [],
      ),
    );
  if (found.every((objects) => objects.length === 0))
    throw badFile(argument, "it is a folder with no manifests in .yaml, .yml or .json files.");
  return found.flat();
}

async function objectsIn(file: string): Promise<{ objects: Written[]; others: number }> {
  const source = await readSource(file, {
    allowsRepeats: true,
    explain: (unparsed) =>
      PLACEHOLDER.test(unparsed) && !/^\s*\{\s*"|^# Source: /m.test(unparsed) ? RENDER_IT : undefined,
  });
  const { text, documents } = source;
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
      const marks = (field: string): Labels => labelsOf([valueAt(body, ["metadata", field])].find(isRecord));
      const [namespace = "", name = "(unnamed)"] = ["namespace", "name"].map(
        (field) => valueAt(body, ["metadata", field]) ?? undefined,
      );
      if (isUnrendered(body, kind, name)) throw badFile(file, RENDER_IT);
      objects.push({
        ...{
          file,
          kind,
          body,
          isFromHelm,
          group: groupOf(apiVersion),
          namespace: String(namespace),
          name: String(name),
        },
        labels: marks("labels"),
        annotations: marks("annotations"),
        locate(path) {
          lines ??= new Lines(source);
          const [first, line] = [lines.lineOf(document, []), lines.lineOf(document, [...at, ...path])];
          return { line, text: lines.textOf(line), template: isFromHelm ? templateAbove(first, lines) : undefined };
        },
      });
    }
  };
  for (const [index, document] of documents.entries()) add(document, index, []);
  return { objects, others };
}

/** Quoted placeholders parse. Elsewhere they may be meant, as in an alert's text, so only what decides a fate is looked at. */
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
          JSON.stringify([volumeClaimTemplates, persistentVolumeClaimRetentionPolicy]).match(/"[^"]*\{\{[^"]*"/)?.[0],
        ]
      : []),
  ];
  return deciding.some((value) => typeof value === "string" && PLACEHOLDER.test(value));
}

function templateAbove(first: number, lines: Lines): string | undefined {
  for (let line = first - 1; line > 0 && !lines.textOf(line).startsWith("---"); line--) {
    const template = lines.textOf(line).match(SOURCE_COMMENT)?.[1];
    if (template) return template;
  }
  return undefined;
}
