import { type Check, check } from "../check.ts";
import { type Duty, scopeOptionsOf, scopesOf } from "../config/scopes.ts";
import type { Deployment } from "../deployment.ts";
import { checkAudit, DRILL_OPTIONS, deleteAndRestore } from "../drill/exercise.ts";
import { liveScopeOf } from "../scope/live-scope.ts";
import { connectTo } from "./connect.ts";

/** Sent to `audit`, to find a drill's storage, and then to `act`, to delete and restore it. */
export interface DrillEvent {
  drill: { id: string; scope: string };
}

/** Leaves time to finish the step that is under way, and to answer. */
const WORKING_SHARE = 0.8;

/** Does one role's part of a drill. Nothing is stored, so the drill shows in no alert, trail or daily cap. */
export async function serveDrill(
  { drill: { id, scope: scopeId } }: DrillEvent,
  duty: Duty,
  deployment: Deployment,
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

  log.info("drill", { id, scope: scopeId, duty });
  const connections = await connectTo(scope, duty, {}, deployment);
  const liveScope = liveScopeOf(connections, { ...scopeOptionsOf(config, scope), ...DRILL_OPTIONS }, now);
  if (duty === "reader") return [await checkAudit(id, liveScope)];
  const checks: Check[] = [];
  const signal = AbortSignal.timeout(Math.floor(timeLeftMs * WORKING_SHARE));
  await deleteAndRestore(id, { liveScope, signal, onCheck: (result) => checks.push(result) });
  return checks;
}
