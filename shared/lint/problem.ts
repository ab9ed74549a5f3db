import type { LintRule } from "../model/lint-rules.ts";
import type { Classes } from "./classes.ts";
import type { FieldPath } from "./lines.ts";
import type { Written } from "./manifests.ts";

/** The annotation with which a user silences lint rules on one object. Its value lists the names of the rules. */
export const IGNORE = "pv-auditor/ignore";

/** The severities of lint problems, from the most to the least serious. */
export const SEVERITIES = ["error", "warning", "note"] as const;
export type Severity = (typeof SEVERITIES)[number];

export interface Problem {
  rule: LintRule;
  severity: Severity;
  /** The manifest's path, or `-` for standard input. */
  file: string;
  line: number;
  /** The chart template that produced the object, from the `# Source:` comment that `helm template` prints. */
  template: string | null;
  object: string;
  message: string;
  remedy: string;
  /**
   * `found` is the manifest's line that has the problem, or is empty if the line is not safe to quote. `corrected` is
   * the suggested fix: a line to add, or to write in place of that line.
   */
  found: string;
  corrected: string;
}

export interface Fault extends Pick<Problem, "rule" | "severity" | "message" | "remedy" | "corrected"> {
  at: FieldPath;
}

/** Lets a check look up objects in the other manifests, and the cluster's StorageClasses. */
export interface Context {
  classes: Classes;
  /** Finds the first manifest that has the given kind and `namespace/name`. */
  find(kind: string, path: string): Written | undefined;
  /** Finds the manifest of the autoscaler, such as a HorizontalPodAutoscaler, that scales the given workload. */
  scalerOf(object: Written): Written | undefined;
}

export type Check = (object: Written, context: Context) => Iterable<Fault>;
