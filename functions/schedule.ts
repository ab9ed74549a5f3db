import { measure, requestAllAudits, requestDueAudits } from "../shared/jobs/schedule.ts";
import { lambda } from "./lambda.ts";

/**
 * A Lambda event with no `job` field comes from the audit schedule in the config. It requests audits of all the
 * configured clusters and cloud locations.
 */
export const handler = lambda("schedule", async (event: { job?: "due" | "measure" }, { deployment }) => {
  if (event.job === "measure") return deployment.metrics.record(await measure(deployment));
  const scopes = await (event.job === "due" ? requestDueAudits : requestAllAudits)(deployment);
  if (scopes.length > 0) deployment.log.info("audits requested", { scopes });
});
