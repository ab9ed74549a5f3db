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
 * Parses every document, and gives null for an empty one. This needs js-yaml 4: version 5 refuses the under-indented
 * lists and quoted text that public charts render, and that Helm and kubectl accept.
 */
export const parseYamlDocuments = (text: string, options: YamlOptions = {}): unknown[] =>
  yaml.loadAll(text, null, { ...options, schema: SCHEMA });
