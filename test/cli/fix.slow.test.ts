import { existsSync, mkdirSync, utimesSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { kubeconfigFor } from "../../sandbox/environment.ts";
import { localPath, Scene } from "../../sandbox/scene.ts";
import { withFinding } from "../support/fix.ts";
import { CLI } from "../support/run.ts";

test.each(["the same command", "resume"])(
  "a run that is killed as it snapshots is finished by %s, with one snapshot",
  async (how) => {
    const { killAt, fix, cli, receipts, ec2 } = await withFinding();
    await killAt(({ changes }) => changes);
    const { status } = await (how === "resume" ? cli(["resume", receipts()[0].file, "--yes"]) : fix(["--yes"]));

    expect(status).toBe(0);
    expect(receipts().map(({ state }) => state)).toEqual(["done"]);
    expect(ec2.snapshots.size).toBe(1);
    expect(ec2.volumes.size).toBe(1);
  },
);

test("restore calls off a run that was killed before it changed anything", async () => {
  const { killAt, cli, receipts, changes } = await withFinding();
  await killAt(({ params }) => params.DryRun);

  expect((await cli(["restore", receipts()[0].file])).stderr).toContain("is now called off");
  expect(receipts()[0].state).toBe("stopped");
  expect(changes()).toEqual([]);
});

test("a filter gives a list with its total, each item has a receipt, and they restore together", async () => {
  const { cli, receipts, ec2 } = await withFinding((s) => [s.orphan("ci/a"), s.bound("ci/b"), s.bound("shop/c")]);
  const { stdout, status } = await cli(["fix", "--where", "namespace=ci", "--action", "delete", "--yes"]);
  expect(status).toBe(0);
  expect(stdout).toContain("In all: 2 actions, 200 GiB, $16.00 a month");
  expect(ec2.volumes.size).toBe(2);

  expect((await cli(["restore", ...receipts().map(({ file }) => file), "--yes"])).status).toBe(0);
  expect(ec2.volumes.size).toBe(4);
  expect(await cli(["restore", CLI])).toMatchObject({ status: 2 });
});

test("a restore goes to the cluster that was deleted from, under any name, and to no other", async () => {
  const { fix, cli, receipts, write, sandbox, cluster, ec2 } = await withFinding();
  await fix(["--yes"]);
  const other = new Scene("other");
  other.namespace("shop");
  const stranger = await sandbox.show(other);
  const restore = (servers, ...flags) =>
    cli(["restore", receipts().find(({ plan }) => plan.kind === "delete").file, "--yes", ...flags], {
      env: { KUBECONFIG: write("kubeconfig", kubeconfigFor(servers)) },
    });

  expect(await restore({ prod: stranger })).toMatchObject({
    status: 2,
    stderr: expect.stringContaining("is not the cluster"),
  });
  expect(ec2.volumes.size).toBe(1);
  expect(await restore({ elsewhere: stranger })).toMatchObject({
    status: 1,
    stderr: expect.stringMatching(/ends at\s+disk/),
  });
  expect(await restore({ prod: stranger }, "--disk-only")).toMatchObject({ status: 0 });
  expect(await restore({ prod: stranger, renamed: cluster }, "--context", "renamed")).toMatchObject({ status: 0 });
  expect(await restore({ first: stranger, renamed: cluster })).toMatchObject({ status: 0 });

  expect(stranger.state.claim("shop/a")).toBeUndefined();
  expect(cluster.state.claim("shop/a").status.phase).toBe("Bound");
  expect(ec2.volumes.size).toBe(2);
});

test("a long plan leads with what has no snapshot, and gives the snapshots' cost beside the saving", async () => {
  const { cli, made } = await withFinding((s) => {
    for (let at = 0; at < 5; at++) s.orphan(`ci/cold-${at}`, { type: "sc1", gib: 2000 });
    return [0, 1].map((at) => s.released(`ci/local-${at}`, localPath(`/${at}`)));
  });
  const confirms = made.flatMap(({ name }) => ["--confirm", name]);
  const { stdout } = await cli(["fix", "--where", "verdict=leak", "--action", "delete", "--dry-run", ...confirms]);

  expect(stdout).toMatch(/^2 of these have NO SNAPSHOT, and cannot be undone\./);
  expect(stdout.replaceAll("\n", " ")).toMatch(
    /saves \$150\.00 a month.*may cost up to \$500\.00 .* more than the saving/,
  );
  expect(stdout).toMatch(/There is NO\s+snapshot/);
  expect(stdout).toContain("Snapshot disk");
});

test("a snapshot that was taken just before a kill is told of, and expires once the delete is called off", async () => {
  const { killAt, cli, receipts, ec2 } = await withFinding();
  await killAt(({ changes }) => changes);
  const expire = () => cli(["expire", "--older-than", "0", "--yes"]);

  expect((await expire()).stderr).toContain("interrupted delete");
  expect(ec2.snapshots.size).toBe(1);
  await cli(["restore", receipts()[0].file, "--yes"]);
  expect((await expire()).status).toBe(0);
  expect(ec2.snapshots.size).toBe(0);
});

test("a fix whose reader goes away still finishes", async () => {
  const { inShell, id, receipts } = await withFinding();
  await inShell(`fix ${id} --action delete --yes 2>&1 | head -n 1`);

  expect(receipts()[0].state).toBe("done");
});

test.runIf(existsSync("/dev/full"))(
  "output that cannot be written is an error, and then nothing is changed",
  async () => {
    const { id, changes, inShell } = await withFinding();
    for (const args of ["audit --fail-on leak", `fix ${id} --action delete --yes`])
      expect(await inShell(`${args} > /dev/full`)).toMatchObject({
        status: 2,
        stderr: expect.stringMatching(/^pv-auditor: standard output could not be written.*\n$/),
      });
    expect(changes()).toEqual([]);
  },
);

test("a fix that was suspended while another run finished its work stops in one line, and undoes nothing", async () => {
  const { fix, aws, folder, receipts, ec2 } = await withFinding();
  const onSpawn = (child) => {
    aws.intercept = async (call, proceed) => {
      if (!call.changes) return proceed();
      aws.intercept = undefined;
      child.kill("SIGSTOP");
      const answer = await proceed();
      // As it would be after a few seconds.
      utimesSync(join(folder, "pv-auditor-receipts/.lock"), 0, 0);
      await fix(["--yes"]);
      child.kill("SIGCONT");
      return answer;
    };
  };
  const { status, stderr } = await fix(["--yes"], { onSpawn });

  expect(status).toBe(2);
  expect(stderr).toMatch(/another run took over.*\n$/);
  expect(receipts().map(({ state }) => state)).toEqual(["done"]);
  expect(ec2.snapshots.size).toBe(1);
});

test("fix and restore take a PVC, PV or disk by name, and refuse a name that could mean two", async () => {
  const { cli, made, ec2, cluster, changes, folder } = await withFinding((s) => [
    s.bound("shop/a"),
    s.orphan("ci/b"),
    s.released("shop/twice"),
    s.mounted("shop/twice"),
  ]);
  const fix = (...names) => cli(["fix", ...names, "--action", "delete", "--yes"]);

  expect(await fix("shop/a", "shop/twice")).toMatchObject({ status: 1, stderr: expect.stringContaining("could mean") });
  expect(await cli(["restore", "shop/a"])).toMatchObject({ status: 2, stderr: expect.stringContaining("no receipt") });
  expect(changes()).toEqual([]);
  expect(await fix("shop/a", made[1].VolumeId, made[2].name)).toMatchObject({ status: 0 });
  expect([made[0].id, made[1].VolumeId, made[2].id, made[3].id].map((id) => ec2.volumes.has(id))).toEqual([
    false,
    false,
    false,
    true,
  ]);

  mkdirSync(join(folder, "shop/a"), { recursive: true });
  expect(await cli(["restore", "shop/a", made[1].VolumeId, "--yes"])).toMatchObject({ status: 0 });
  expect(cluster.state.claim("shop/a").status.phase).toBe("Bound");
  expect(ec2.volumes.size).toBe(4);
});
