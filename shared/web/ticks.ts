import type { Batch } from "../actions/batch.ts";

// The tick boxes of a draft batch, which is shown one page at a time.

export const ITEMS_A_PAGE = 100;

export const pageIn = (text: string | undefined): number => Math.max(1, Math.floor(Number(text)) || 1);

/** The name of the tick box for the item at this position in a list. */
export const tickName = (position: number): string => `tick-${position}`;

/**
 * The positions of the items that are not ticked once a form has been sent. The form decides for the page that it
 * showed, and the draft for every other page.
 */
export function untickedAfter(form: Record<string, string | undefined>, draft: Batch, length: number): number[] {
  const saved = new Set(draft.unticked);
  const isShown = (at: number): boolean =>
    form.page !== undefined && Math.floor(at / ITEMS_A_PAGE) + 1 === pageIn(form.page);
  return Array.from({ length }, (_, at) => at).filter((at) => (isShown(at) ? !form[tickName(at)] : saved.has(at)));
}
