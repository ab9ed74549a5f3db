import { expect, test } from "vitest";
import { nfsShare } from "../../sandbox/scene.ts";
import { DAY, formatDay } from "../../shared/util/time.ts";
import { allDeadEnds, finishedJob, stoppedDeployment } from "../support/dead-ends.ts";
import { KEEP_LABEL } from "../support/judge.ts";
import { stackWith } from "../support/stack.ts";

const OVERRIDE = ["--action", "delete", "--override", "--reason", "the team is gone"];
const flat = (text) => text.replace(/\s+/g, " ");
const paused = (s, options) => [s.statefulSet("shop/db", 0), s.bound("shop/data-db-0", options)][1];

test("every dead end on a cloud disk is deleted with a snapshot, raises no alarm, and can be restored", async () => {
  const stack = await stackWith(allDeadEnds);
  const shell = stack.shell();
  const paths = stack.made.map(({ path }) => path);

  const refused = await shell.cli(["fix", ...paths, "--action", "delete", "--yes"]);
  expect(refused.status).toBe(1);
  expect(flat(refused.stderr)).toContain("To delete it anyway, add --override --reason TEXT.");
  expect(stack.changes()).toEqual([]);

  const { status, stdout } = await shell.cli(["fix", ...paths, ...OVERRIDE, "--yes"]);
  expect(status).toBe(0);
  expect(flat(stdout)).toContain("Overrules: Deployment preview-41/web names it.");
  expect(flat(stdout)).toContain("Argo CD may make this PVC again");
  expect(stack.made.filter(({ id }) => stack.ec2.volumes.has(id))).toEqual([]);
  expect(stack.ec2.snapshots.size).toBe(paths.length);
  expect((await shell.report()).findings).toEqual([]);
  for (const { trail } of shell.receipts())
    expect(trail[0].text).toMatch(/on the command line, with the reason “the team is gone”, overruling .*: \w/);

  expect((await shell.cli(["fix", ...paths, ...OVERRIDE, "--yes"])).status).toBe(1);
  expect((await shell.cli(["restore", ...paths, "--yes"])).status).toBe(0);
  expect(paths.map((path) => stack.cluster.state.claim(path).status.phase)).toEqual(paths.map(() => "Bound"));
});

test("every dead end on NFS goes into quarantine, which then ends", async () => {
  const stack = await stackWith((s) => allDeadEnds(s, true));
  const destroyed = [];
  stack.cluster.state.provisioner = ({ metadata }) => destroyed.push(metadata.name);
  const shell = stack.shell();

  expect(await shell.cli(["fix", "--where", "verdict!=leak", ...OVERRIDE, "--yes"])).toMatchObject({ status: 0 });
  expect(destroyed).toEqual([]);
  const { findings } = await shell.report();
  expect(findings.filter(({ quarantinedUntil }) => !quarantinedUntil)).toEqual([]);
  expect(findings.filter(({ canOverride }) => canOverride)).toEqual([]);

  expect(await shell.cli(["expire", "--older-than", "0", "--yes"])).toMatchObject({ status: 0 });
  expect(destroyed.sort()).toEqual(stack.made.map(({ name }) => name).sort());
});

test("every dead end can be kept until a date, and can then not be overridden", async () => {
  const stack = await stackWith(allDeadEnds);
  const shell = stack.shell();
  const until = formatDay(Date.now() + 90 * DAY);
  const everything = ["fix", "-n", "*", "--yes"];

  expect(await shell.cli([...everything, "--action", "keep", "--until", until])).toMatchObject({ status: 0 });
  const { findings } = await shell.report();
  expect(findings.map(({ summary }) => summary)).toEqual(
    stack.made.map(() => expect.stringContaining(`until ${until}`)),
  );
  const before = stack.changes().length;
  expect(flat((await shell.cli([...everything, ...OVERRIDE])).stderr)).toContain("is left out. A person marked");
  expect(stack.changes()).toHaveLength(before);
});

test("a quarantine does not end while an overruled workload asks for the PVC again", async () => {
  const stack = await stackWith((s) => [stoppedDeployment(s, "shop/web", "a"), s.bound("shop/a", nfsShare("a"))]);
  const [deployment, { name }] = stack.made;
  const shell = stack.shell();
  await shell.cli(["fix", "shop/a", ...OVERRIDE, "--yes"]);
  stack.cluster.state.apply({ ...deployment, spec: { ...deployment.spec, replicas: 1 } });

  expect((await shell.report()).findings.map(({ rule }) => rule)).toContain("deleted-but-wanted");
  expect((await shell.cli(["expire", "--older-than", "0", "--yes"])).status).toBe(1);
  expect(stack.cluster.state.volume(name).spec.persistentVolumeReclaimPolicy).toBe("Retain");
});

test("a finished pod refuses the override before any change, and once the run is removed the delete works", async () => {
  const stack = await stackWith((s) => [
    finishedJob(s, "shop/import", "a"),
    s.pod("shop/import-x", ["a"], "Succeeded", {
      ownerReferences: [{ apiVersion: "batch/v1", kind: "Job", name: "import", uid: "u" }],
    }),
    s.bound("shop/a"),
  ]);
  const shell = stack.shell();

  for (const choice of [["shop/a"], ["-n", "shop"]]) {
    const { status, stderr } = await shell.cli(["fix", ...choice, ...OVERRIDE, "--yes"]);
    expect(status).toBe(1);
    expect(flat(stderr)).toContain("kubectl delete -n shop job/import");
  }
  expect(stack.changes()).toEqual([]);

  for (const object of stack.made.slice(0, 2)) stack.cluster.state.remove(object);
  expect(await shell.cli(["fix", "shop/a", ...OVERRIDE, "--yes"])).toMatchObject({ status: 0 });
});

test("a glob and a filter choose what is overridden, and nothing else is touched", async () => {
  const stack = await stackWith(allDeadEnds);
  const flags = ["-n", "preview-*", "--where", "namespace!=preview-42", "--where", "size>50"];

  expect(await stack.shell().cli(["fix", ...flags, ...OVERRIDE, "--yes"])).toMatchObject({ status: 0 });
  expect(stack.made.filter(({ id }) => !stack.ec2.volumes.has(id)).map(({ path }) => path)).toEqual([
    "preview-41/uploads",
  ]);
});

test("a request that is incomplete, misspelt or not allowed changes nothing", async () => {
  const stack = await stackWith((s) => [
    paused(s),
    s.bound("shop/held", { claim: KEEP_LABEL }),
    s.mounted("shop/live", { claim: { labels: { env: "prod" } } }),
  ]);
  const shell = stack.shell();
  const requests = [
    [2, "give a --reason", "shop/data-db-0", "--action", "delete", "--override"],
    [2, "give a --reason", "shop/data-db-0", "--action", "delete", "--override", "--reason", " "],
    [2, "is for --action delete", "shop/data-db-0", "--action", "keep", "--override", "--reason", "x"],
    [2, "cannot be used with --confirm", "shop/data-db-0", ...OVERRIDE, "--confirm", stack.made[0].name],
    [2, 'no namespace "shpo"', "--where", "namespace!=shpo", ...OVERRIDE],
    [2, 'the label "tier"', "--where", "label.tier!=prod", ...OVERRIDE],
    [2, 'the value "prdo" for the label "env"', "--where", "label.env!=prdo", ...OVERRIDE],
    [1, "even with --override. A person marked", "shop/data-db-0", "shop/held", ...OVERRIDE],
    [1, "has no finding for shop/live", "shop/live", ...OVERRIDE],
  ];

  for (const [status, words, ...flags] of requests) {
    const result = await shell.cli(["fix", ...flags, "--yes"]);
    expect(flat(result.stderr)).toContain(words);
    expect(result.status, words).toBe(status);
  }
  expect(stack.changes()).toEqual([]);
});
