import { hasEnded } from "../../shared/actions/action.ts";
import { type ActFlags, carryOut, withNamedReceipts } from "../acting.ts";
import { say } from "../output.ts";

export function resumeCommand(files: string[], flags: ActFlags): Promise<void> {
  return withNamedReceipts(files, flags, async (named, receipts) => {
    const open = named.filter((receipt) => !hasEnded(receipt));
    if (open.length === 0) return say("Every one of these has ended already.");
    // Each was confirmed by name when it began.
    await carryOut(open, receipts, { ...flags, confirm: open.map(({ plan }) => plan.target.volume?.name ?? "") });
  });
}
