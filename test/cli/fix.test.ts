import { readdirSync, utimesSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { localPath } from "../../sandbox/scene.ts";
import { CLI } from "../support/run.ts";
import { stackWith } from "../support/stack.ts";

async function withFinding(arrange = (s) => s.bound("shop/a")) {
  const stack = await stackWith(arrange);
  const shell = stack.shell();
  const [{ id }] = (await shell.report()).findings;
  const fix = (flags, options = {}) => shell.cli(["fix", id, "--action", "delete", ...flags], options);
  return {
    ...{ ...stack, ...shell, fix, id },
    async killAt(isThere) {
      const onSpawn = (child) => {
        stack.aws.intercept = (call, proceed) =>
          isThere(call) && child.kill("SIGKILL") ? proceed().then(() => "reset") : proceed();
      };
      await fix(["--yes"], { onSpawn });
      stack.aws.intercept = undefined;
      // As it would be after a few seconds.
      utimesSync(join(shell.folder, "pv-auditor-receipts/.lock"), 0, 0);
    },
  };
}

test("nothing changes on a dry run, a no, no answer, a wrong id, an action not offered, or from files", async () => {
  const { fix, cli, id, changes, folder } = await withFinding();
  const dryRun = await fix(["--dry-run", "--yes"]);
  expect([dryRun.status, dryRun.stdout]).toEqual([0, expect.stringContaining("Delete claim shop/a")]);
  expect(readdirSync(folder)).not.toContain("pv-auditor-receipts");

  for (const [status, words, result] of [
    [1, "Nothing was changed", await fix([], { input: "n\n" })],
    [1, "pass --yes", await fix([])],
    [1, "no finding 000000000000", await fix(["000000000000", "--yes"])],
    [1, "does not offer rebind", await cli(["fix", id, "--action", "rebind", "--yes"])],
    [2, "unknown option", await fix(["--cluster-file", "x", "--yes"])],
  ])
    expect(result).toMatchObject({ status, stderr: expect.stringContaining(words) });
  expect(changes()).toEqual([]);
});

test("a yes deletes, leaves one receipt, and expire removes its snapshot only once that is old", async () => {
  const { fix, cli, receipts, ec2, folder } = await withFinding();
  expect(await fix([], { input: "y\n" })).toMatchObject({
    status: 0,
    stderr: expect.stringContaining("pv-auditor restore pv-auditor-receipts/delete-"),
  });
  expect(readdirSync(join(folder, "pv-auditor-receipts"))).toHaveLength(1);

  await cli(["expire", "--yes"]);
  expect(ec2.snapshots.size).toBe(1);
  await cli(["expire", "--yes", "--older-than", "0"]);
  expect([ec2.snapshots.size, (await cli(["restore", receipts()[0].file, "--yes"])).stderr]).toEqual([
    0,
    expect.stringContaining("its snapshot has expired"),
  ]);
});

test("a delete with no snapshot needs the volume's name", async () => {
  const { fix, made, changes, cluster } = await withFinding((s) => s.released("shop/a", localPath("/a")));
  for (const result of [await fix(["--yes", "--confirm", "other"]), await fix([], { input: "y\n" })])
    expect(result.status).toBe(1);
  expect(changes()).toEqual([]);

  expect([(await fix([], { input: `${made.name}\n` })).status, cluster.state.volume(made.name)]).toEqual([
    0,
    undefined,
  ]);
});

test.each(["the same command", "resume"])(
  "a run that is killed as it snapshots is finished by %s, with one snapshot",
  async (how) => {
    const { killAt, fix, cli, receipts, ec2 } = await withFinding();
    await killAt(({ changes }) => changes);
    const { status } = await (how === "resume" ? cli(["resume", receipts()[0].file, "--yes"]) : fix(["--yes"]));

    expect([status, receipts().map(({ state }) => state), ec2.snapshots.size, ec2.volumes.size]).toEqual([
      0,
      ["done"],
      1,
      1,
    ]);
  },
);

test("restore calls off a run that was killed before it changed anything", async () => {
  const { killAt, cli, receipts, changes } = await withFinding();
  await killAt(({ params }) => params.DryRun);

  expect((await cli(["restore", receipts()[0].file])).stderr).toContain("is now called off");
  expect([receipts()[0].state, changes()]).toEqual(["stopped", []]);
});

test("a filter gives a list with its total, each item has a receipt, and they restore together", async () => {
  const { cli, receipts, ec2 } = await withFinding((s) => [s.orphan("ci/a"), s.bound("ci/b"), s.bound("shop/c")]);
  const { stdout, status } = await cli(["fix", "--where", "namespace=ci", "--action", "delete", "--yes"]);
  expect([status, stdout, ec2.volumes.size]).toEqual([
    0,
    expect.stringContaining("In all: 2 actions, 200 GiB, $16.00 a month"),
    2,
  ]);

  expect([(await cli(["restore", ...receipts().map(({ file }) => file), "--yes"])).status, ec2.volumes.size]).toEqual([
    0, 4,
  ]);
  expect(await cli(["restore", CLI])).toMatchObject({ status: 2 });
});
