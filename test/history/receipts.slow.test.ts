import { rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { HOUR } from "../../shared/util/time.ts";
import { stackWith } from "../support/stack.ts";

const DELETE = ["--action", "delete", "--yes", "--min-age", "0"];

test("an older receipt points to the newer one, and --yes does not choose its data", async () => {
  const { shell, ec2, cluster, made } = await stackWith((s) => s.bound("shop/a"));
  const { cli, receipts } = shell();
  const diskOf = (claim) => cluster.state.volume(cluster.state.claim(claim).spec.volumeName).spec.csi.volumeHandle;
  ec2.contents.write(made.id, "January");
  await cli(["fix", "shop/a", ...DELETE]);
  const [first] = receipts();
  await cli(["restore", first.file, "--yes"]);
  ec2.contents.write(diskOf("shop/a"), "February");
  await cli(["fix", "shop/a", ...DELETE]);
  const second = receipts().find(({ id, plan }) => plan.kind === "delete" && id !== first.id);

  const refused = await cli(["restore", first.file, "--yes"]);
  expect(refused).toMatchObject({ status: 1, stderr: expect.stringContaining(`${second.id}.json`) });
  expect((await cli(["restore"])).stdout).not.toContain(first.id);
  expect(cluster.state.claim("shop/a")).toBeUndefined();

  expect(await cli(["restore", "shop/a", "--yes"])).toMatchObject({ status: 0 });
  expect(await cli(["restore", first.file, "--older-snapshot", "--as", "shop/old", "--yes"])).toMatchObject({
    status: 0,
  });
  expect(ec2.contents.read(diskOf("shop/a"))).toBe("February");
  expect(ec2.contents.read(diskOf("shop/old"))).toBe("January");
});

/** Kills a `fix` of twelve leaks once it has asked for its first snapshot. */
async function interruptedFix() {
  const stack = await stackWith((s) => Array.from({ length: 12 }, (_, n) => s.bound(`shop/data-${n}`)));
  const shell = stack.shell();
  let running;
  stack.aws.intercept = async (call, proceed) => {
    const answer = await proceed();
    if (call.action === "DescribeSnapshots" && stack.ec2.snapshots.size > 0) running.kill("SIGKILL");
    return answer;
  };
  const onSpawn = (child) => {
    running = child;
  };
  await shell.cli(["fix", "--where", "namespace=shop", ...DELETE], { onSpawn });
  stack.aws.intercept = undefined;
  rmSync(join(shell.folder, "pv-auditor-receipts/.lock"), { recursive: true });
  // A snapshot whose answer was lost is otherwise waited for.
  for (const { file, attempt, ...receipt } of shell.receipts())
    writeFileSync(file, JSON.stringify({ ...receipt, attempt: attempt && { ...attempt, at: attempt.at - HOUR } }));
  return { ...stack, ...shell };
}

test.each([
  ["a longer --timeout", ["--where", "namespace=shop", "--timeout", "5m"]],
  ["another filter", ["--where", "verdict=leak"]],
])("an interrupted fix is finished when it is run again with %s", async (_, flags) => {
  const { cli, receipts, ec2 } = await interruptedFix();

  expect(await cli(["fix", ...flags, ...DELETE])).toMatchObject({
    status: 0,
    stderr: expect.stringContaining("12 done"),
  });
  expect(receipts()).toHaveLength(12);
  expect(ec2.snapshots.size).toBe(12);
});

test("resume promises no delete that a later run has done", async () => {
  const { shell } = await stackWith((s) => s.bound("shop/a"));
  const { cli, receipts, write } = shell();
  await cli(["fix", "shop/a", ...DELETE]);
  const [{ file: _, ...done }] = receipts();
  const approval = { ...done.approval, at: done.approval.at - HOUR };
  const waiting = { ...done, id: "delete-0", approval, state: "holding", step: "recheck", saved: {}, trail: [] };

  expect(await cli(["resume", write("pv-auditor-receipts/delete-0.json", waiting), "--yes"])).toMatchObject({
    status: 0,
    stdout: "",
    stderr: expect.stringContaining("a later run has already deleted the storage"),
  });
  expect(receipts()[0]).toMatchObject({ id: "delete-0", stop: { code: "done-by-other" } });
});
