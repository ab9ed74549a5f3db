import type { Deployment } from "../jobs/deployment.ts";
import { plural } from "../util/text.ts";
import { formatTime } from "../util/time.ts";

/**
 * Describes faults in pv-auditor itself, such as undelivered alerts, for the dashboard to show. Otherwise people could
 * mistake a lack of alerts for a lack of problems.
 */
export async function troublesOf({ store, storeFault }: Pick<Deployment, "store" | "storeFault">): Promise<string[]> {
  const [waiting, lost] = await Promise.all([store.outbox.waiting(), store.controls.lostAlerts()]);
  const refused = waiting.filter(({ failure }) => failure);
  const [oldest] = refused;
  const fault = storeFault?.();
  return [
    fault &&
      `Nothing can be saved, so audits and actions are held up, and these figures may be out of date: ${fault.message}`,
    oldest &&
      `Alerts are not being delivered: ${oldest.failure}. ${plural(waiting.length, "alert")} waiting, the oldest since ${formatTime(oldest.message.at)}. Run \`pv-auditor doctor\` to test each channel.`,
    lost[0] &&
      `In the last week, pv-auditor gave up trying to deliver ${plural(lost.length, "alert")}: ${lost[0].reason}.`,
  ].filter((trouble) => typeof trouble === "string");
}
