import { liveScopeOf } from "../actions/live-reads.ts";
import { scopeOptionsOf } from "../config/options.ts";
import { scopesOf } from "../config/scopes.ts";
import { checkAudit, DRILL_OPTIONS, deleteAndRestore } from "../drill/exercise.ts";
import type { Role } from "../providers/descriptor.ts";
import { type Check, check } from "../util/check.ts";
import type { ScopeAccess, Services } from "./deployment.ts";

/**
 * The Lambda event for a drill, which deletes and restores a test disk. The event goes first to the `audit` function,
 * which must find the test disk, and then to the `act` function, which deletes and restores the disk.
 */
export interface DrillEvent {
  drill: { id: string; scope: string };
}

/**
 * The fraction of the Lambda invocation's time that a drill (a test delete and restore) may use. The rest is left for
 * finishing the current step and responding.
 */
const WORKING_SHARE = 0.8;

/**
 * Runs one role's part of a drill, which is a test delete and restore. The `reader` role audits the test disk, and the
 * `actor` role deletes and restores it. Nothing is stored, so a drill causes no alert or audit trail entry, and does
 * not count towards the daily limits on deletes.
 */
export async function serveDrill(
  { drill: { id, scope: scopeId } }: DrillEvent,
  role: Role,
  deployment: Services & ScopeAccess,
  timeLeftMs: number,
): Promise<Check[]> {
  const { config, store, log, now } = deployment;
  const scope = scopesOf(config).find((candidate) => candidate.id === scopeId);
  const ready = await check("stack", async () => {
    if (!scope)
      throw new Error(
        `the deployed config has no scope ${scopeId}; add the drill's account and region to pv-auditor's config, and deploy again`,
      );
    if (!config.actions.enabled) throw new Error("actions are off in the deployed config; turn them on, and deploy");
    const pause = await store.controls.pause();
    if (pause) throw new Error(`all actions are paused, by ${pause.by}`);
    return "";
  });
  if (!scope || !ready.ok) return [ready];

  log.info("drill", { id, scope: scopeId, role });
  const connections = await deployment.connectTo(scope, role, {});
  const liveScope = liveScopeOf(connections, { ...scopeOptionsOf(config, scope), ...DRILL_OPTIONS }, now);
  if (role === "reader") return [await checkAudit(id, liveScope)];
  const checks: Check[] = [];
  const signal = AbortSignal.timeout(Math.floor(timeLeftMs * WORKING_SHARE));
  await deleteAndRestore(id, { liveScope, signal, onCheck: (result) => checks.push(result) });
  return checks;
}
