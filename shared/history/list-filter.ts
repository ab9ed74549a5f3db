import type { Outlook, Verdict } from "../model/report.ts";
import type { Facet } from "../report/breakdown.ts";
import { parseCondition, parseConditions } from "./conditions.ts";
import type { Decision } from "./decisions.ts";
import type { Condition } from "./filter.ts";

/** A filter of findings, in the form that the dashboard's URLs and forms use. */
export interface FindingFilter extends Partial<Record<Facet, string>> {
  verdict?: Verdict;
  outlook?: Outlook;
  /** Filter conditions in the syntax of the `--where` flag, separated by spaces, such as `size>100Gi unused>30d`. */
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
  // The namespace is not validated. For an orphaned disk it comes from a cloud tag, which can hold any text, and the
  // dashboard's links must still be able to filter by it.
  ...(namespace ? [{ key: "namespace", operator: "=", value: namespace } as const] : []),
  ...parseConditions(where),
];
