import type { StorageClass } from "../model/inventory.ts";
import { path } from "../model/names.ts";
import { valueAt } from "../util/fields.ts";
import { Multimap } from "../util/multimap.ts";
import { clip, compare, excerpt } from "../util/text.ts";
import { Classes, ofMissingClass } from "./classes.ts";
import { ofKeepMarks } from "./keep-marks.ts";
import { LEAKS } from "./leaks.ts";
import { LOSSES } from "./losses.ts";
import type { Manifests, Skipped } from "./manifests.ts";
import { type Context, IGNORE, type Problem } from "./problem.ts";

export interface LintOptions {
  /** The StorageClasses of the cluster, if they were read. */
  classes?: readonly StorageClass[];
  ignore?: { rules: readonly string[]; namespaces: readonly string[] };
}

export interface LintReport {
  schemaVersion: 1;
  objects: number;
  /** How many problems are not reported, because a `pv-auditor/ignore` annotation or the config ignores them. */
  silenced: number;
  problems: Problem[];
  /** The charts and templates that were not checked, because they have not been rendered. */
  skipped: Skipped[];
}

const CHECKS = [...LOSSES, ofKeepMarks, ofMissingClass, ...LEAKS];

export function lint({ objects, skipped }: Manifests, { classes: liveClasses = [], ignore }: LintOptions): LintReport {
  const byName = Multimap.of(objects, (it) => `${it.kind} ${path(it)}`);
  const scalers = Multimap.of(objects, (it) => {
    const name = valueAt(it.body, ["spec", "scaleTargetRef", "name"]);
    return name ? path({ namespace: it.namespace, name: String(name) }) : undefined;
  });
  const context: Context = {
    classes: new Classes(objects, liveClasses),
    find: (kind, named) => byName.get(`${kind} ${named}`)[0],
    scalerOf: (object) => scalers.get(path(object))[0],
  };
  const problems: Problem[] = [];
  let silenced = 0;
  for (const object of objects)
    for (const { at, rule, severity, message, remedy, corrected } of CHECKS.flatMap((check) => [
      ...check(object, context),
    ])) {
      const ignored = [...(ignore?.rules ?? []), ...(object.annotations[IGNORE]?.split(/[\s,]+/) ?? [])];
      if (ignored.includes(rule) || ignore?.namespaces.includes(object.namespace)) {
        silenced++;
        continue;
      }
      const { line, text, template = null } = object.locate(at);
      // The report quotes the manifest's line only if the line holds a single field. A longer line, such as a whole
      // JSON file written on one line, could include secrets.
      const found = /^[\s-]*"?[\w./-]+"?:\s*[^{[,]*[{[,]?$/.test(text) ? clip(text.trim(), 120) : "";
      const name = excerpt(`${object.kind} ${path(object)}`, 400);
      problems.push({
        rule,
        severity,
        file: object.file,
        line,
        template,
        object: name,
        message,
        remedy,
        found,
        corrected,
      });
    }
  problems.sort((a, b) => compare(a.file, b.file) || a.line - b.line);
  return { schemaVersion: 1, objects: objects.length, silenced, problems, skipped };
}
