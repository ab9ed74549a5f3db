import type { LintRule } from "../model/lint-rules.ts";
import type { Classes } from "./classes.ts";
import type { FieldPath } from "./lines.ts";
import type { Written } from "./manifests.ts";

/** Worst first. */
export const SEVERITIES = ["error", "warning", "note"] as const;
export type Severity = (typeof SEVERITIES)[number];

export interface Problem {
  rule: LintRule;
  severity: Severity;
  /** `-` is standard input. */
  file: string;
  line: number;
  /** The chart's template that `helm template` says it came from. */
  template: string | null;
  object: string;
  message: string;
  remedy: string;
  /** The line as it is written, and the line to write in its place or to add. */
  found: string;
  corrected: string;
}

export interface Fault extends Pick<Problem, "rule" | "severity" | "message" | "remedy" | "corrected"> {
  at: FieldPath;
}

/** What the other manifests, and the cluster, say. */
export interface Context {
  classes: Classes;
  /** The first manifest of that kind, namespace and name. */
  find(kind: string, path: string): Written | undefined;
  /** The autoscaler that drives an object. */
  scalerOf(object: Written): Written | undefined;
}

export type Check = (object: Written, context: Context) => Iterable<Fault>;
