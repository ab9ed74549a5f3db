import yaml, { type LoadOptions, type Type } from "js-yaml";

// Accept any YAML tag, because Helm and kubectl ignore an unknown tag such as `!!string` and read the value anyway.
const ANY_TAG = (["scalar", "sequence", "mapping"] as const).map((kind) => new yaml.Type("", { kind, multi: true }));
const { merge } = (yaml as unknown as { types: { merge: Type } }).types;

/** The YAML schema. It has no timestamp type, because Kubernetes keeps times as text. */
const SCHEMA = yaml.CORE_SCHEMA.extend({ implicit: [merge], explicit: ANY_TAG });

interface YamlOptions extends Pick<LoadOptions, "json" | "listener"> {
  maxDepth?: number;
  maxTotalMergeKeys?: number;
}

/**
 * Parses every document in a YAML text. An empty document becomes null.
 *
 * Keep js-yaml at version 4. Version 5 rejects a list or a quoted string whose lines are not indented far enough.
 * Public Helm charts render such YAML, and Helm and kubectl accept it.
 */
export const parseYamlDocuments = (text: string, options: YamlOptions = {}): unknown[] =>
  yaml.loadAll(text, null, { ...options, schema: SCHEMA });
