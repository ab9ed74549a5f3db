import yaml, { type LoadOptions, type Type } from "js-yaml";

// Helm and kubectl read a value whose tag they do not know, such as `!!string`, as if it had none.
const ANY_TAG = (["scalar", "sequence", "mapping"] as const).map((kind) => new yaml.Type("", { kind, multi: true }));
const { merge } = (yaml as unknown as { types: { merge: Type } }).types;

/** The YAML schema. It has no timestamp type, because Kubernetes keeps times as text. */
const SCHEMA = yaml.CORE_SCHEMA.extend({ implicit: [merge], explicit: ANY_TAG });

interface YamlOptions extends Pick<LoadOptions, "json" | "listener"> {
  maxDepth?: number;
  maxTotalMergeKeys?: number;
}

/**
 * Parses every document in a YAML text, and gives null for an empty document. js-yaml must stay at version 4, because
 * version 5 refuses under-indented lists and quoted text. Public Helm charts render such YAML, and Helm and kubectl
 * accept it.
 */
export const parseYamlDocuments = (text: string, options: YamlOptions = {}): unknown[] =>
  yaml.loadAll(text, null, { ...options, schema: SCHEMA });
