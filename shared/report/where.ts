import type { Finding } from "../audit/report.ts";
import { NONE } from "./breakdown.ts";

export const WHERE_KEYS = ["rule", "verdict", "cluster", "namespace", "cause", "owner"] as const;
export type Condition = [key: (typeof WHERE_KEYS)[number], value: string];

/** Every key must hold, with any of the values that are given for it. */
export const matches = (finding: Pick<Finding, Condition[0]>, where: readonly Condition[]): boolean =>
  where.every(([key]) => where.some(([other, value]) => other === key && (finding[key] ?? NONE) === value));

export const conditionText = ([key, value]: Condition): string => `${key}=${value}`;
