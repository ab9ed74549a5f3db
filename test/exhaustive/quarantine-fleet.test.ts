import fc from "fast-check";
import { expect, test } from "vitest";
import { nfsShare } from "../../sandbox/scene.ts";
import { failure } from "../../sandbox/stand-ins/kubernetes.ts";
import { DAY } from "../../shared/util/time.ts";
import { buttonsOn } from "../support/history.ts";
import { QUARANTINE, quarantineStack } from "../support/quarantine.ts";
import { actionsOn } from "../support/stack.ts";

const DAYS = Number(process.env.FLEET_DAYS ?? 60);
const QUARANTINE_DAYS = 4;

test.each([1, 2])("a fleet on NFS loses only what nobody wanted for a whole quarantine, with seed %i", async (seed) => {
  const numbers = fc.sample(fc.noBias(fc.nat(9999)), { seed, numRuns: 40 * DAYS });
  const pick = (choices) => choices[numbers.pop() % choices.length];
  const arrange = (s) =>
    Array.from({ length: 10 }, (_, n) => ({
      path: `app${n}/data`,
      ...s[pick(["bound", "released"])](`app${n}/data`, nfsShare(`app${n}`)),
    }));
  const stack = await quarantineStack(arrange, actionsOn({ quarantine: `${QUARANTINE_DAYS}d` }));
  const { state } = stack.cluster;
  const faults = [];
  state.provisioner = ({ metadata }) => {
    const item = stack.made.find(({ name }) => name === metadata.name);
    const hasWaited = Date.now() - item.quarantinedAt >= QUARANTINE_DAYS * DAY;
    if (!hasWaited || item.pod || item.isKept || state.claim(item.path)) faults.push(item.path);
    item.isGone = true;
  };
  const pageOf = ({ volume }) => stack.open(`/findings/123456789012%3Aus-east-1/${volume.metadata.uid}`);
  const pressIfOffered = async (page, label) => page && buttonsOn(page).includes(label) && stack.press(page, label);

  const EVENTS = {
    async quarantine(item) {
      const at = Date.now();
      const action = await pressIfOffered(await pageOf(item), QUARANTINE);
      if (action) Object.assign(item, { action, quarantinedAt: at });
    },
    async restore(item) {
      const restore = await pressIfOffered(await item.action?.reload(), "Approve: restore");
      if (restore?.text?.includes("Done")) item.quarantinedAt = undefined;
    },
    async keep(item) {
      if (await pressIfOffered(await pageOf(item), "Approve: keep")) item.isKept = true;
    },
    podComesOrGoes(item) {
      if (item.pod) state.remove(item.pod);
      item.pod = item.pod ? undefined : stack.scene.pod(`${item.path}-pod`, ["data"], "Pending");
      if (item.pod) state.apply(item.pod);
    },
  };
  for (let day = 0; day < DAYS; day++) {
    const alive = stack.made.filter(({ isGone }) => !isGone);
    for (const event of ["quarantine", pick(Object.keys(EVENTS))])
      if (alive.length > 0) await EVENTS[event](pick(alive));
    stack.cluster.intercept = pick([1, 2, 3, 4, 5, 6]) === 1 ? () => failure(401, "down") : undefined;
    await stack.pass(1);
    stack.cluster.intercept = undefined;
    await stack.audit();
  }

  expect(faults).toEqual([]);
  expect(stack.made.some(({ isGone }) => isGone)).toBe(true);
  for (const { name, isGone } of stack.made) expect(Boolean(state.volume(name)), name).toBe(!isGone);
});
