import { liveScopeOf } from "../actions/live-reads.ts";
import { scopeOptionsOf } from "../config/options.ts";
import { scopesOf } from "../config/scopes.ts";
import { checkAudit, DRILL_OPTIONS, deleteAndRestore } from "../drill/exercise.ts";
import type { Role } from "../providers/descriptor.ts";
import { type Check, check } from "../util/check.ts";
import type { ScopeAccess, Services } from "./deployment.ts";

/** Sent to `audit`, to find a drill's storage, and then to `act`, to delete and restore it. */
export interface DrillEvent {
  drill: { id: string; scope: string };
}

/** The share of the invocation's time that a drill may use. The rest lets it finish the current step, and respond. */
const WORKING_SHARE = 0.8;

/** Does one role's part of a drill. Nothing is stored, so the drill shows in no alert, trail or daily cap. */
export async function serveDrill(
  { drill: { id, scope: scopeId } }: DrillEvent,
  role: Role,
  deployment: Services & ScopeAccess,
  timeLeftMs: number,
): Promise<Check[]> {
  const { config, store, log, now } = deployment;
  const scope = scopesOf(config).find((candidate) => candidate.id === scopeId);
  const ready = await check("stack", async () => {
    if (!scope) throw new Error(`the deployed config has no scope ${scopeId}`);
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
