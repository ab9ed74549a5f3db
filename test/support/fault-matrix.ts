import { afterAll, beforeAll, expect, test } from "vitest";
import { failure } from "../../sandbox/stand-ins/kubernetes.ts";
import { startRig } from "./rig.ts";

class Crash extends Error {}

/**
 * The faults to inject into API calls. Timeouts need no fault of their own, because to the caller a timeout is like a
 * dropped connection: there is no response, and no way to know whether the request took effect.
 */
const CALL_FAULTS = {
  "crash before": (_call, _proceed, die) => die(),
  "crash after": (_call, proceed, die) => proceed().then(die),
  "no answer, before": () => "reset",
  "no answer, after": (_call, proceed) => proceed().then(() => "reset"),
  throttled: (call, _proceed, _die, cloud) => ("collection" in call ? failure(429, "slow down") : cloud.throttled()),
};

/**
 * Defines tests that run each scenario with a fault injected at every write in turn. A scenario has `begin(rig)`, which
 * returns an action's id, and `check(rig, action)`, which asserts on how the action ended.
 */
export function faultMatrix(cloudName, scenarios) {
  let rig;
  let tried = 0;
  beforeAll(async () => {
    rig = await startRig(cloudName);
  });
  afterAll(async () => {
    console.log(`${cloudName}: ${tried} fault points tried`);
    await rig.stop();
  });

  /**
   * Runs a scenario once, injecting `fault` at the API write or journal save numbered `at`, and restarting after a
   * crash. Returns false if the run had too few writes or saves to reach that point.
   */
  async function survives({ begin, check }, fault, at) {
    const id = await begin(rig);
    const { plan } = await rig.journal.load(id);
    let count = 0;
    let dead = false;
    const die = () => {
      dead = true;
      return "reset";
    };
    const intercept = (call, proceed) => {
      if (dead) return failure(400, "the runner is dead");
      const doomed = !("collection" in call) && rig.cloud.diskDeletedBy(call);
      // Only a delete of the plan's own disk, while that disk exists, needs a complete snapshot first. The disk of a
      // trial restore is only a copy, and a repeated delete has nothing left to destroy.
      if (doomed && doomed === plan.target.disk?.id && rig.store.disks.has(doomed))
        rig.unsafe ||= !rig.store.hasCompleteSnapshot(doomed);
      return call.changes && fault in CALL_FAULTS && count++ === at
        ? CALL_FAULTS[fault](call, proceed, die, rig.cloud)
        : proceed();
    };
    const crashIf = (when) => () => {
      if (dead || (fault === when && count++ === at)) throw new Crash();
    };
    rig.cloud.server.intercept = intercept;
    rig.prod.intercept = intercept;
    Object.assign(rig, {
      unsafe: false,
      beforeSave: crashIf("crash before a save"),
      afterSave: crashIf("crash after a save"),
    });

    const action = await rig.finish(id).catch((error) => {
      if (!(error instanceof Crash)) throw error;
      dead = false;
      return rig.finish(id);
    });
    expect({ fault, at, state: action.state, unsafe: rig.unsafe }, action.outcome).toEqual({
      fault,
      at,
      state: "done",
      unsafe: false,
    });
    await check(rig, action);
    return count > at;
  }

  test.each(Object.entries(scenarios))("%s ends finished, whatever goes wrong at any write", async (_, scenario) => {
    for (const fault of [...Object.keys(CALL_FAULTS), "crash before a save", "crash after a save"]) {
      let at = 0;
      while (await survives(scenario, fault, at)) at++;
      expect(at, fault).toBeGreaterThan(0);
      tried += at;
    }
  });

  test.each(Object.entries(scenarios))(
    "%s ends the same with a second runner joining at any save",
    async (_, { begin, check }) => {
      for (let at = 0, joined = true; joined; at++) {
        const id = await begin(rig);
        let count = 0;
        let second;
        rig.afterSave = () => {
          if (count++ === at) second = rig.finish(id, { realTime: true });
        };
        const action = await rig.finish(id, { realTime: true });
        await second;
        expect(action.state, action.outcome).toBe("done");
        await check(rig, action);
        joined = second !== undefined;
        tried++;
      }
    },
  );
}
