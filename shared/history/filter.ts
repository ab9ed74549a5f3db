import type { Finding, Verdict } from "../model/report.ts";
import { FACETS, type Facet, foldCase, NONE } from "../report/breakdown.ts";

export const WHERE_KEYS = ["rule", "verdict", "cluster", "namespace", "cause", "owner"] as const;
export type Condition = [key: (typeof WHERE_KEYS)[number], value: string];

export const isSameValue = (key: Condition[0], a: string, b: string): boolean => foldCase(key, a) === foldCase(key, b);

/** Whether a finding matches a filter. Every key must match, and a key that is given twice matches either value. */
export const matches = (finding: Pick<Finding, Condition[0]>, where: readonly Condition[]): boolean =>
  where.every(([key]) =>
    where.some(([other, value]) => other === key && isSameValue(key, finding[key] ?? NONE, value)),
  );

export const conditionText = ([key, value]: Condition): string => `${key}=${value}`;

/** A filter on findings, in the form that the dashboard's URLs and HTML forms use. */
export interface FindingFilter extends Partial<Record<Facet, string>> {
  verdict?: Verdict;
  search?: string;
  snoozed?: "yes" | "no";
}

export const conditionsOfFilter = (filter: FindingFilter): Condition[] =>
  (["verdict", ...FACETS] as const).flatMap((key): Condition[] => (filter[key] ? [[key, filter[key]]] : []));
