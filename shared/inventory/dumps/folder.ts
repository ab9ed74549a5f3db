import { open, readdir, stat } from "node:fs/promises";
import { basename, dirname, join, parse } from "node:path";
import { legacyHookDecode } from "@exodus/bytes/encoding-lite.js";
import { badFile, readDocuments } from "../../util/documents.ts";
import { InputError, messageOf } from "../../util/errors.ts";
import { type Dump, WHOLE_DUMP } from "./dump.ts";

const MOST_FILES = 100_000;
const HEAD_BYTES = 4096;

export const isFolder = (path: string): Promise<boolean> =>
  stat(path).then(
    (found) => found.isDirectory(),
    () => false,
  );

export interface FileCounts {
  read: number;
  skipped: number;
}

export async function addFolder(dump: Dump, folder: string): Promise<FileCounts> {
  const files = await filesIn(folder);
  let read = 0;
  for (const file of files) {
    const documents = await documentsIn(file);
    if (documents.some((document) => dump.belongs(document))) {
      dump.add(file, documents);
      read++;
      if (listNamedBy(file, dump) === "pods") dump.podsIn(file);
    } else await noteIfFailed(file, dump);
  }
  if (read === 0)
    throw badFile(folder, `it is a folder with no dump of Kubernetes objects. Make one with: ${WHOLE_DUMP}`);
  return { read, skipped: files.length - read };
}

/**
 * Matches the files that hold CustomResourceDefinitions. These files are skipped, because a support bundle saves the
 * definitions without their `kind` field, and because a definition never refers to any storage.
 */
const DEFINITIONS = /custom-?resource-?definitions\.\w+$/;
const LOG = /\.log$|(^|[\\/])logs\.txt$/;
const BEGINS_AS_OBJECT = /^[\s[{-]*"?(apiVersion|kind|items|metadata)"?\s*:/;
const CAME_FROM_CLUSTER = /"items"\s*:|^items:|creationTimestamp"?:\s*"?\d|kind"?:\s*"?\w*List\b/m;

/**
 * Parses a file only if its first bytes look like Kubernetes objects, so that logs are never parsed. A cluster dump
 * that fails to parse is an error. Any other file that fails to parse, such as a Helm template, is skipped.
 */
async function documentsIn(file: string): Promise<unknown[]> {
  const head = LOG.test(file) || DEFINITIONS.test(file) ? "" : await headOf(file);
  if (!BEGINS_AS_OBJECT.test(head.replace(/^\s*(#.*|---)\s*$/gm, ""))) return [];
  const documents = await readDocuments(file).catch((error) => {
    if (CAME_FROM_CLUSTER.test(head) || !(error instanceof InputError)) throw error;
    return [];
  });
  return documents.flat();
}

/**
 * Works out from a file's path which Kubernetes list it should contain. Support bundle tools save a list as, for
 * example, `pods.json` or `pods/<namespace>.json`, and the errors from reading it as `pods-errors.json`.
 */
function listNamedBy(file: string, dump: Dump): ReturnType<Dump["listCalled"]> {
  const { name, ext } = parse(file);
  if (![".json", ".yaml", ".yml"].includes(ext)) return undefined;
  return dump.listCalled(name.replace(/-errors$/, "")) ?? dump.listCalled(basename(dirname(file)));
}

/**
 * Looks for signs that the dump tool failed, in a file that holds no Kubernetes objects. For example, the cluster's
 * pods are recorded as not read if `pods-errors.json` reports errors, or if `pods.json` has unexpected content. An
 * empty list is not a failure.
 */
async function noteIfFailed(file: string, dump: Dump): Promise<void> {
  const list = listNamedBy(file, dump);
  if (!list) return;
  const head = (await headOf(file)).trim();
  const isErrors = parse(file).name.endsWith("-errors");
  const isEmptyList = ["[]", "{}", "null"].includes(head);
  if (isErrors && head && !isEmptyList) dump.addUnread(list, `${file} has errors, so that list may be incomplete`);
  else if (!isErrors && !isEmptyList)
    dump.addUnread(list, `${file} does not contain the Kubernetes objects that its name suggests`);
  else if (!isErrors && list === "pods") dump.podsIn(file);
}

/**
 * Lists every file in a folder, recursively. Symbolic links to folders are not followed, because they could form a
 * cycle.
 */
export async function filesIn(folder: string, skips?: RegExp): Promise<string[]> {
  const files: string[] = [];
  const walk = async (directory: string): Promise<void> => {
    const entries = await readdir(directory, { withFileTypes: true }).catch((error) => {
      throw badFile(directory, `it cannot be listed: ${messageOf(error)}.`);
    });
    for (const entry of entries) {
      const path = join(directory, entry.name);
      if (skips?.test(entry.name)) continue;
      if (entry.isDirectory()) await walk(path);
      else if (files.push(path) > MOST_FILES)
        throw badFile(folder, `it has too many files (the limit is ${MOST_FILES}). Pass a folder with fewer files.`);
    }
  };
  await walk(folder);
  return files.sort();
}

async function headOf(file: string): Promise<string> {
  if (!(await stat(file).catch(() => undefined))?.isFile()) return "";
  const handle = await open(file).catch((error) => {
    throw badFile(file, `it cannot be read: ${messageOf(error)}.`);
  });
  const { buffer, bytesRead } = await handle.read(Buffer.alloc(HEAD_BYTES)).finally(() => handle.close());
  return legacyHookDecode(buffer.subarray(0, bytesRead), "utf-8");
}
