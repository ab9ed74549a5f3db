import { createReadStream } from "node:fs";
import { stat } from "node:fs/promises";
import { legacyHookDecode } from "@exodus/bytes/encoding-lite.js";
import { InputError, messageOf } from "./errors.ts";

export const LIMITS = { jsonMiB: 500, yamlMiB: 200, depth: 100, aliasedValues: 100_000 };

/** Returns the name by which messages refer to a file. The file `-` is called "standard input". */
export const nameOfFile = (file: string): string => (file === "-" ? "standard input" : file);

export const badFile = (file: string, cause: string): InputError => new InputError(`${nameOfFile(file)}: ${cause}`);

/** The JSON or YAML documents in a file, whatever its extension. */
export async function readDocuments(file: string): Promise<unknown[]> {
  return (await readSource(file)).documents.filter((document) => document !== null && document !== undefined);
}

export interface Source {
  text: string;
  /** The file's parsed JSON or YAML documents. Empty documents are included, so that indexes match the file. */
  documents: unknown[];
}

interface ReadingOptions {
  /** Called with a file's text if the text does not parse. Any error that it returns replaces the parser's error. */
  explain?(text: string): InputError | undefined;
  /** Whether a YAML mapping may repeat a key. The last value then wins, as in Helm and kubectl. */
  allowsRepeats?: boolean;
}

export async function readSource(
  file: string,
  { explain, allowsRepeats = false }: ReadingOptions = {},
): Promise<Source> {
  const bytes = await readBytes(file);
  const text = legacyHookDecode(bytes, "utf-8");
  try {
    return await parse(file, text, allowsRepeats);
  } catch (error) {
    const type = await (await import("file-type")).fileTypeFromBuffer(bytes);
    if (type && ARCHIVES.includes(type.ext))
      throw badFile(file, `it is an archive (${type.ext}). Unpack it, and pass the unpacked files instead.`);
    throw explain?.(text) ?? error;
  }
}

/**
 * Matches the gap between two JSON documents in one file, as when one command's output is appended to another's. A
 * single JSON document never has `}` followed by `{`.
 */
export const BETWEEN_JSON = /(?<=\})\s*\n(?=\{)/g;
export const isJson = (text: string): boolean => /^\s*[{[]/.test(text);

const ARCHIVES = ["zip", "tar", "tar.gz", "gz", "bz2", "xz", "zst", "7z"];

async function parse(file: string, text: string, allowsRepeats: boolean): Promise<Source> {
  if (!/\S/.test(text)) throw badFile(file, "it is empty. Did the command that made it fail?");
  const documents = isJson(text) ? parseJson(file, text) : await parseYaml(file, text, allowsRepeats);
  checkShape(file, documents, text.length + LIMITS.aliasedValues);
  return { text, documents };
}

const REASONS: Record<string, string> = {
  ENOENT: "there is no such file.",
  EISDIR: "it is a folder, not a file.",
  EACCES: "permission to read it was denied.",
};

async function readBytes(file: string): Promise<Buffer> {
  const refuseOver = (bytes: number): void => {
    if (bytes > LIMITS.jsonMiB * 2 ** 20)
      throw badFile(
        file,
        `it is over the limit of ${LIMITS.jsonMiB} MiB. Save each kind of object to its own file, ` +
          "or audit the cluster directly, without files.",
      );
  };
  const chunks: Buffer[] = [];
  let size = 0;
  try {
    if (file !== "-") refuseOver((await stat(file)).size);
    for await (const chunk of file === "-" ? process.stdin : createReadStream(file, { highWaterMark: 2 ** 20 })) {
      size += chunk.length;
      refuseOver(size);
      chunks.push(chunk);
    }
  } catch (error) {
    if (error instanceof InputError) throw error;
    throw badFile(file, REASONS[(error as NodeJS.ErrnoException).code ?? ""] ?? messageOf(error));
  }
  return Buffer.concat(chunks);
}

function parseJson(file: string, text: string): unknown[] {
  try {
    // Splitting a file into JSON documents is slow, so it is done only if a line after the first starts with `{`.
    return (text.includes("\n{") ? text.split(BETWEEN_JSON) : [text]).map((document) => JSON.parse(document));
  } catch (error) {
    if (/^==== START logs/m.test(text))
      throw badFile(
        file,
        "it has container logs mixed in with the Kubernetes objects. Run kubectl cluster-info dump again with --output-directory, which saves the logs in separate files.",
      );
    const [, position] = messageOf(error).match(/at position (\d+)/) ?? [];
    if (/end of JSON|Unterminated/.test(messageOf(error)) || Number(position) >= text.trimEnd().length)
      throw badFile(file, "it is cut off: the JSON ends before it is complete. Save it again.");
    const line = position && ` near line ${text.slice(0, Number(position)).split("\n").length}`;
    throw badFile(
      file,
      `it is not valid JSON${line ?? ""}. Save the command's output again, with nothing else in the file.`,
    );
  }
}

async function parseYaml(file: string, text: string, allowsRepeats: boolean): Promise<unknown[]> {
  if (text.length > LIMITS.yamlMiB * 2 ** 20)
    throw badFile(file, `it is over the limit of ${LIMITS.yamlMiB} MiB for YAML. Save the objects as JSON instead.`);
  if (/^\s*(NAMESPACE\s+)?NAME {2,}\S|^\s*(-{5,}\r?\n\||(VOLUMES|SNAPSHOTS)\t)/.test(text))
    throw badFile(
      file,
      "it is a table, not JSON or YAML. Save it again with -o json (kubectl) or --output json (aws).",
    );
  const { parseYamlDocuments } = await import("./yaml.ts");
  try {
    return parseYamlDocuments(text, {
      json: allowsRepeats,
      maxDepth: LIMITS.depth,
      maxTotalMergeKeys: LIMITS.aliasedValues,
    });
  } catch (error) {
    // Only the first line of the YAML parser's error is kept, because the rest quotes the file, which may hold secrets.
    throw badFile(file, `it is cut off, or is neither JSON nor YAML: ${messageOf(error).split("\n")[0]}.`);
  }
}

/**
 * Throws if the parsed documents are nested too deeply, or if YAML aliases expand them to more than `mostValues`
 * values. The caller derives that limit from the file's length, because a file without aliases always has fewer values
 * than characters.
 */
function checkShape(file: string, documents: unknown[], mostValues: number): void {
  let values = 0;
  const visit = (node: object, depth: number): void => {
    if (depth > LIMITS.depth) throw badFile(file, `it is nested deeper than the limit of ${LIMITS.depth} levels.`);
    // js-yaml reads a template placeholder such as `{{ name }}` as a mapping whose key is another mapping, and turns
    // that key into the string "[object Object]".
    if ("[object Object]" in node)
      throw badFile(
        file,
        "it has a YAML key that is a map instead of a string, which Kubernetes rejects. " +
          "Look for a template placeholder that was not filled in, such as {{ name }}.",
      );
    for (const child of Object.values(node)) {
      if (++values > mostValues)
        throw badFile(file, "its YAML aliases (*name) expand to too much data. Save the objects as JSON instead.");
      if (typeof child === "object" && child !== null) visit(child, depth + 1);
    }
  };
  visit(documents, 0);
}

export const isRecord = (value: unknown): value is Record<string, unknown> =>
  typeof value === "object" && value !== null && !Array.isArray(value);
