import { expect, test } from "vitest";
import { simulate } from "../support/simulation.ts";

test.each([[Number(process.env.FLEET_DAYS ?? 60), Number(process.env.SEED ?? 2)]])(
  "a fleet stays safe and truthful for %i days, with seed %i",
  async (days, seed) => {
    const seen = await simulate(seed, days);
    console.log(`seed ${seed}: ${JSON.stringify(seen)}`);

    const wanted = [
      "delete done",
      "delete cancelled half-way",
      "restore done",
      "deleted twice",
      "old page refused",
      "old link accepted",
      "stand-ins agreed",
      "resolved",
      "owner answered delete",
      "owner answered keep",
      "owner came late",
      "silent owner asked again",
      "override done",
    ];
    expect(Object.keys(seen)).toEqual(expect.arrayContaining(wanted));
  },
);
