import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { dump } from "js-yaml";
import { Scene } from "../sandbox/scene.ts";
import { dumpOf } from "../test/support/judge.ts";
import { CLI } from "../test/support/run.ts";
import { estateOf } from "./estate.ts";
import { inTurns, report, timeProcess } from "./measure.ts";

/**
 * Times `audit` and each of the other commands on the same input file, and reports each command's time relative to the
 * audit's. A command's `isRight` function checks its JSON output.
 */
async function besideAudit(name, text, commands) {
  const folder = mkdtempSync(join(tmpdir(), "bench-"));
  const file = join(folder, name);
  const output = join(folder, "output.json");
  writeFileSync(file, text);
  const timed =
    ({ args, isRight }) =>
    async () => {
      const result = await timeProcess(process.execPath, [CLI, ...args(file), "--format", "json"], { output });
      if (!isRight(JSON.parse(readFileSync(output, "utf8")))) throw new Error(`${args(file)} is wrong`);
      return result;
    };
  const audit = { args: () => ["audit", "--cluster-file", file], isRight: ({ findings }) => findings.length > 0 };
  const [against, ...results] = await inTurns(3, [audit, ...Object.values(commands)].map(timed));
  for (const [at, measure] of Object.keys(commands).entries()) {
    const { time } = results[at];
    const figures = `${time.toFixed(2)} s, ${(time / against.time).toFixed(2)}× the audit's ${against.time.toFixed(2)} s`;
    report(measure, figures, time <= against.time);
  }
  rmSync(folder, { recursive: true });
}

export async function whatIf() {
  const removing = (count, ...target) => ({
    args: (file) => ["what-if", "--cluster-file", file, ...target],
    isRight: ({ outcomes }) => outcomes.length === count,
  });
  await besideAudit("prod.json", JSON.stringify(dumpOf(estateOf(100_000))), {
    "what-if of a namespace, at 100,000 chains": removing(1000, "--namespace", "team-2"),
    "what-if of the whole cluster": removing(100_000, "--cluster"),
  });
}

export async function lint() {
  const scene = new Scene();
  for (let at = 0; scene.objects.length < 10_000; at++) {
    scene.statefulSet(`team-${at % 100}/db-${at}`, 1);
    scene[at % 10 > 0 ? "mounted" : "bound"](`team-${at % 100}/data-db-${at}-0`);
  }
  await besideAudit("prod.yaml", scene.objects.map((object) => dump(object, { skipInvalid: true })).join("---\n"), {
    "lint of 10,000 manifests": { args: (file) => ["lint", file], isRight: ({ problems }) => problems.length > 2000 },
  });
}
