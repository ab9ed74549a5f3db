import { startRig } from "../test/support/rig.ts";
import { report } from "./measure.ts";

/** Deletes a namespace's abandoned claims. It has as many pods, in pages of ten. */
export async function batch() {
  const rig = await startRig();
  const pages = [];
  for (const size of [50, 500]) {
    rig.reset((s) => {
      for (let at = 0; at < size; at++) s.bound(`shop/data-db-${at}`);
      for (let at = 0; at < size; at++) s.pod(`shop/web-${at}`, []);
    });
    rig.prod.pageSize = 10;
    const actions = await rig.deleteAll();
    if (actions.filter(({ state }) => state === "done").length !== size) throw new Error("the batch did not finish");
    pages.push(rig.prod.calls.filter(({ collection }) => collection === "/pods").length);
  }
  await rig.stop();
  const [small, large] = pages;
  const figures = `${large} pages of pods, ${(large / small).toFixed(1)}× those of 50`;
  report("a batch of 500 claims in one namespace", figures, large <= 12 * small);
}
