import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { dump } from "js-yaml";
import { Scene } from "../sandbox/scene.ts";
import { deploy, deployment, pvc, statefulSet, TOOLS } from "../test/support/change.ts";
import { ownedBy } from "../test/support/forecast.ts";
import { dumpOf } from "../test/support/judge.ts";
import { CLI } from "../test/support/run.ts";
import { estateOf } from "./estate.ts";
import { inTurns, report, timeProcess } from "./measure.ts";

/**
 * Checks that a command takes at most twelve times as long on ten times the input. `argsFor` writes an input of the
 * given size with `write`, and returns the command's arguments. `isRight` checks the command's JSON output.
 */
async function isLinear(measure, size, argsFor, isRight) {
  const folder = mkdtempSync(join(tmpdir(), "bench-"));
  const output = join(folder, "output.json");
  const timed = (count) => {
    const args = argsFor(count, (name, content) => {
      const file = join(folder, `${count}-${name}`);
      writeFileSync(file, typeof content === "string" ? content : JSON.stringify(content));
      return file;
    });
    return async () => {
      const result = await timeProcess(process.execPath, [CLI, ...args, "--format", "json"], { output });
      if (!isRight(JSON.parse(readFileSync(output, "utf8")), count)) throw new Error(`${measure} is wrong`);
      return result;
    };
  };
  const [small, large] = await inTurns(3, [timed(size / 10), timed(size)]);
  const ratio = large.time / small.time;
  report(measure, `${large.time.toFixed(2)} s, ${ratio.toFixed(1)}× the time for a tenth of that`, ratio <= 12);
  rmSync(folder, { recursive: true });
}

const asYaml = (objects) => objects.map((object) => dump(object, { skipInvalid: true, noRefs: true })).join("---\n");

const appsOf = (count, prefix = "") =>
  Array.from({ length: count }, (_, at) => [
    deployment(`${prefix}web-${at}`, `${prefix}files-${at}`),
    pvc(`${prefix}files-${at}`),
    statefulSet(`${prefix}db-${at}`, 1),
  ]).flat();

export async function whatIf() {
  const onDump = (scene, write) => ["what-if", "--cluster-file", write("prod.json", dumpOf(scene))];
  await isLinear(
    "what-if --cluster, at 100,000 chains",
    100_000,
    (count, write) => [...onDump(estateOf(count), write), "--cluster"],
    ({ outcomes }, count) => outcomes.length === count,
  );
  await isLinear(
    "what-if for a name prefix on 10,000 apps, or 30,000 manifests",
    10_000,
    (count, write) => {
      const scene = new Scene();
      deploy(scene, appsOf(count), TOOLS.argo());
      return [
        ...onDump(scene, write),
        "--from",
        write("old.yaml", asYaml(appsOf(count))),
        "--to",
        write("new.yaml", asYaml(appsOf(count, "prod-"))),
      ];
    },
    ({ outcomes }, count) => outcomes.filter(({ replacedBy }) => replacedBy).length === 2 * count,
  );
  await isLinear(
    "what-if through a chain of 100,000 owners",
    100_000,
    (count, write) => {
      const scene = new Scene();
      let owner;
      for (let at = 0; at < count; at++)
        owner = scene.add("example.com/v1", "Widget", `shop/w${at}`, { metadata: owner && ownedBy(owner) });
      scene.bound("shop/data", { claim: ownedBy(owner) });
      return [...onDump(scene, write), "--object", "widget/shop/w0"];
    },
    ({ totals }) => totals.destroyed.count === 1,
  );
}

export async function lint() {
  const storageClass = {
    apiVersion: "storage.k8s.io/v1",
    kind: "StorageClass",
    metadata: { name: "gp3" },
    provisioner: "a",
  };
  await isLinear(
    "lint of 30,000 manifests",
    10_000,
    (count, write) => ["lint", write("apps.yaml", asYaml(appsOf(count)))],
    ({ problems }, count) => problems.length === count,
  );
  await isLinear(
    "lint of one StorageClass repeated 50,000 times, with as many PVCs",
    50_000,
    (count, write) => [
      "lint",
      write("classes.yaml", asYaml(Array.from({ length: count }, (_, at) => [storageClass, pvc(`a-${at}`)]).flat())),
    ],
    ({ objects }, count) => objects === 2 * count,
  );
  await isLinear(
    "lint of a line with a million opening braces",
    1_000_000,
    (count, write) => [
      "lint",
      write("braces.yaml", asYaml([statefulSet("{{ ".repeat(count), 2, { template: "{{ ".repeat(count) })])),
    ],
    ({ objects }) => objects === 1,
  );
}
