import type { Outlook, Verdict } from "../model/report.ts";
import type { Facet } from "../report/breakdown.ts";
import { parseCondition, parseConditions } from "./conditions.ts";
import type { Decision } from "./decisions.ts";
import type { Condition } from "./filter.ts";

/** A filter of findings, in the form that the dashboard's URLs and forms use. */
export interface FindingFilter extends Partial<Record<Facet, string>> {
  verdict?: Verdict;
  outlook?: Outlook;
  /** Conditions as `--where` takes them, with spaces between them. */
  where?: string;
  search?: string;
  snoozed?: "yes" | "no";
  decision?: Decision;
}

/** Throws InputError if the filter has a condition that cannot be understood. */
export const conditionsOfFilter = ({ namespace, where = "", ...fields }: FindingFilter): Condition[] => [
  ...(["verdict", "outlook", "owner", "cluster", "cause"] as const).flatMap((key) =>
    fields[key] ? parseCondition(`${key}=${fields[key]}`) : [],
  ),
  // An orphaned disk's namespace comes from a tag, so the dashboard may link to a namespace that holds any text.
  ...(namespace ? [{ key: "namespace", operator: "=", value: namespace } as const] : []),
  ...parseConditions(where),
];
