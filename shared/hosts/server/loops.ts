import { setTimeout as sleep } from "node:timers/promises";
import type { Remote } from "comlink";
import { minAgeOf } from "../../config/options.ts";
import { timesOf } from "../../config/times.ts";
import { act } from "../../jobs/act.ts";
import { serveAuditRequest } from "../../jobs/audit.ts";
import type { ConnectedDeployment } from "../../jobs/deployment.ts";
import { requestAllAudits, requestDueAudits } from "../../jobs/schedule.ts";
import { messageOf } from "../../util/errors.ts";
import { HOUR, MINUTE, SECOND } from "../../util/time.ts";
import { COMEBACK_POLL_MS, Comebacks } from "./comebacks.ts";
import type { QueueInMemory } from "./deployment.ts";
import type { JobHost } from "./job-host.ts";
import { Watches } from "./watches.ts";

type LocalDeployment = ConnectedDeployment & { queue: QueueInMemory };

/** How often the audit loop and the action loop check for work. A check that finds nothing costs one small read. */
const TICK_MS = SECOND;
/** The time limit of an audit or action job under `serve`. It matches the time limit of a Lambda function. */
const JOB_MS = 15 * MINUTE;
const RETRY_MS = { least: 15 * SECOND, most: HOUR };

/**
 * Runs the background work of `serve`: one audit at a time, and approved actions in parallel with the audits. In the
 * Lambda stack, EventBridge and SQS schedule this work.
 */
export class Loops {
  readonly #deployment: LocalDeployment;
  readonly #host: Remote<JobHost>;
  readonly #watches: Watches;
  readonly #stop = new AbortController();
  readonly #nextAfter: (time: number) => number;
  readonly #running: Promise<unknown>;
  #scheduledAt = 0;
  #checkedAt = 0;
  #actedAt = 0;

  constructor(deployment: LocalDeployment, host: Remote<JobHost>) {
    this.#host = host;
    const comebacks = new Comebacks(deployment);
    this.#watches = new Watches(
      (scope) => this.#markDue(scope),
      (...claim) => comebacks.onClaim(...claim),
      deployment.log,
    );
    this.#nextAfter = timesOf(deployment.config.schedule);
    this.#deployment = {
      ...deployment,
      connectTo: async (scope, role, timeouts) => {
        const connections = await deployment.connectTo(scope, role, timeouts);
        if (role === "reader" && !this.#stop.signal.aborted) this.#watches.follow(scope.id, connections.clusters);
        return connections;
      },
    };
    this.#running = Promise.all([
      this.#repeat("audits", () => this.#audit()),
      this.#repeat("actions", () => this.#act()),
      this.#repeat("checks for pending pods", () => comebacks.lookAtPods(this.#watches.clusters), COMEBACK_POLL_MS),
      this.#repeat("heartbeats", () => host.recordHeartbeat(), MINUTE),
    ]);
  }

  /** Makes the loop that carries out approved actions run at its next check, without waiting for the usual minute. */
  nudge(): void {
    this.#actedAt = 0;
  }

  /** Stops the background loops and the Kubernetes watches. Resolves once the jobs that are running have ended. */
  async stop(): Promise<void> {
    this.#stop.abort();
    this.#watches.stop();
    await this.#running;
  }

  async #repeat(what: string, tick: () => Promise<void>, everyMs = TICK_MS): Promise<void> {
    const { signal } = this.#stop;
    while (!signal.aborted) {
      const pause = await tick().then(
        () => everyMs,
        (error) => {
          if (!signal.aborted) this.#deployment.log.error(`${what} are held up`, { reason: messageOf(error) });
          return RETRY_MS.least;
        },
      );
      await sleep(pause, undefined, { signal }).catch(() => {});
    }
  }

  /**
   * Schedules an audit for the time when storage that has just changed will be old enough to report. The delay is the
   * configured minimum age plus one sixtieth of that age, in case the cluster's clock is ahead.
   */
  #markDue(scope: string): Promise<void> {
    const { config, store, now } = this.#deployment;
    return store.scopes.markDue(scope, Math.ceil((now() + (minAgeOf(config) * 61) / 60) / SECOND) * SECOND);
  }

  async #audit(): Promise<void> {
    const deployment = this.#deployment;
    const { queue, log, now } = deployment;
    // If the system clock has been set back, the planned time of the next audit may now be far in the future. In that
    // case, audit now and plan the next audit again.
    const wasClockSetBack = now() < this.#checkedAt;
    this.#checkedAt = now();
    if (wasClockSetBack || now() >= this.#scheduledAt) {
      await requestAllAudits(deployment);
      this.#scheduledAt = this.#nextAfter(now());
    }
    await requestDueAudits(deployment);
    for (const request of [...queue.waiting.values()]) {
      const { scope, notBefore = 0, failures = 0 } = request;
      if (notBefore > now() || this.#stop.signal.aborted) continue;
      let failure: string | undefined;
      const result = await serveAuditRequest(JSON.stringify(request), deployment, JOB_MS).catch((error) => {
        failure = messageOf(error);
        log.error("audit failed", { scope, reason: failure });
        return { failedReads: 1 };
      });
      if (result === "busy") continue;
      queue.waiting.delete(scope);
      await this.#host.noteAudit(scope, failure);
      // An audit that failed, or that could not read everything, is queued for a retry, because the next scheduled
      // audit may not be until tomorrow.
      if (result !== "skipped" && result.failedReads > 0) {
        const retryAt = now() + Math.min(RETRY_MS.least * 4 ** failures, RETRY_MS.most);
        queue.waiting.set(scope, { scope, requestedAt: retryAt, notBefore: retryAt, failures: failures + 1 });
      }
      this.nudge();
    }
  }

  /**
   * Runs the `act` job, which carries out approved actions. The job runs once a minute, or sooner if new work becomes
   * due. Work that the previous run left undone, for example because actions are paused, does not cause an early run.
   */
  async #act(): Promise<void> {
    const { now } = this.#deployment;
    await this.#host.saveUnsavedCancels();
    const hasActedLately = now() >= this.#actedAt && now() < this.#actedAt + MINUTE;
    if (hasActedLately && !(await this.#host.hasComeDue(this.#actedAt, now()))) return;
    this.#actedAt = now();
    await this.#host.prepareToAct();
    await act(this.#deployment, JOB_MS);
    await this.#host.settle();
  }
}
