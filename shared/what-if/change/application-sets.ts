import type { Member, Resource } from "../../model/inventory.ts";
import { isRecord } from "../../util/documents.ts";
import { valueAt } from "../../util/fields.ts";
import { type Going, nameOf } from "../selection.ts";
import { differs } from "./immutable.ts";
import { type SideObject, specOf } from "./side.ts";

// An Argo CD ApplicationSet deletes each Application that its generators stop producing.

export const isApplicationSet = ({ group, kind }: Pick<Resource, "group" | "kind">): boolean =>
  group === "argoproj.io" && kind === "ApplicationSet";

const nameTemplateOf = (set: SideObject): unknown => valueAt(specOf(set), ["template", "metadata", "name"]);

/** The names of the Applications that a set makes. Undefined unless plain lists and a plain template decide them. */
function namesMadeBy(set: SideObject): Set<string> | undefined {
  const names = new Set<string>();
  for (const generator of [specOf(set).generators ?? []].flat()) {
    const { list, ...others } = isRecord(generator) ? generator : { list: undefined };
    if (!isRecord(list) || !Array.isArray(list.elements) || Object.keys({ ...others, ...list }).length > 1)
      return undefined;
    for (const element of list.elements)
      names.add(
        String(nameTemplateOf(set)).replace(/\{\{ ?\.?([\w.-]+) ?\}\}/g, (placeholder, key: string) =>
          String(valueAt(element, key.split(".")) ?? placeholder),
        ),
      );
  }
  return [...names].some((name) => name.includes("{{")) ? undefined : names;
}

/** Whether an edit of an ApplicationSet could make it delete an Application. */
export function mayDropApplications(old: SideObject, next: SideObject): boolean {
  const [before, after] = [namesMadeBy(old), namesMadeBy(next)];
  if (before && after) return [...before].some((name) => !after.has(name));
  return differs(specOf(old).generators, specOf(next).generators) || nameTemplateOf(old) !== nameTemplateOf(next);
}

/** Says which of a set's live Applications the new manifest deletes, or may. */
export function findDroppedApplications(next: SideObject, applications: readonly Member[]): [Member, Going][] {
  const names = namesMadeBy(next);
  // The controller obeys this policy only if it has been started with --enable-policy-override.
  const mayRefuse = /^create-(only|update)$/.test(String(valueAt(specOf(next), ["syncPolicy", "applicationsSync"])));
  return applications
    .filter(({ name }) => !names?.has(name))
    .map((application) => [
      application,
      names && !mayRefuse
        ? { sure: true, why: `${nameOf(next)} no longer generates ${nameOf(application)}` }
        : {
            sure: false,
            why: `the change alters what ${nameOf(next)} generates, so it may delete ${nameOf(application)}`,
          },
    ]);
}
