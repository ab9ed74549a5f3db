import { hasEnded } from "../../shared/actions/action.ts";
import { type ActFlags, carryOut, dropOvertaken, withNamedReceipts } from "../acting.ts";
import { say } from "../output.ts";

export function resumeCommand(files: string[], flags: ActFlags): Promise<void> {
  return withNamedReceipts(files, flags, async (named, receipts) => {
    const open = await dropOvertaken(
      named.filter((receipt) => !hasEnded(receipt)),
      receipts,
      flags,
    );
    if (open.length === 0) return say("Every one of these has ended already.");
    // A delete with no snapshot had its PV's name typed when it began, so that is not asked for again.
    await carryOut(open, receipts, { ...flags, confirm: open.map(({ plan }) => plan.target.volume?.name ?? "") });
  });
}
