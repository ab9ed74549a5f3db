import { readdirSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { localPath } from "../../sandbox/scene.ts";
import { withFinding } from "../support/fix.ts";

test("nothing changes on a dry run, a no, no answer, a wrong id, an action not offered, or from files", async () => {
  const { fix, cli, id, changes, folder } = await withFinding();
  const dryRun = await fix(["--dry-run", "--yes"]);
  expect(dryRun.status).toBe(0);
  expect(dryRun.stdout).toContain("Delete PVC shop/a");
  expect(readdirSync(folder)).not.toContain("pv-auditor-receipts");

  for (const [status, words, result] of [
    [1, "Nothing was changed", await fix([], { input: "n\n" })],
    [1, "pass --yes", await fix([])],
    [1, "no finding for 000000000000", await fix(["000000000000", "--yes"])],
    [1, "does not offer the action rebind", await cli(["fix", id, "--action", "rebind", "--yes"])],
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
  expect(ec2.snapshots.size).toBe(0);
  expect((await cli(["restore", receipts()[0].file, "--yes"])).stderr).toContain("the snapshot has expired");
});

test("only the PV's own name, given to --confirm, skips its quarantine", async () => {
  const { fix, made, cluster } = await withFinding((s) => s.released("shop/a", localPath("/a")));
  const plan = async (name) => (await fix(["--dry-run", "--confirm", name])).stdout;

  expect(await plan("other")).toContain("a quarantine of 30 days");
  expect(await plan(made.name)).toContain("NO SNAPSHOT");
  expect((await fix(["--yes", "--confirm", made.name])).status).toBe(0);
  expect(cluster.state.volume(made.name)).toBeUndefined();
});

test("a finding that the minimum age hides is refused as too young, and not as gone", async () => {
  const { cli, changes } = await withFinding();
  expect(await cli(["fix", "shop/a", "--action", "delete", "--yes", "--min-age", "365d"])).toMatchObject({
    status: 1,
    stderr: expect.stringContaining("shop/a changed too recently"),
  });
  expect(changes()).toEqual([]);
});
