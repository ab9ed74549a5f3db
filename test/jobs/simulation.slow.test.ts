import { expect, test } from "vitest";
import { simulate } from "../support/simulation.ts";

test("a fleet stays safe and truthful through twelve days of random people, workloads and faults", async () => {
  expect(await simulate(2, 12)).toMatchObject({
    "delete done": expect.any(Number),
    "delete cancelled half-way": expect.any(Number),
    resolved: expect.any(Number),
  });
}, 120_000);
