import { readFileSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { Scene } from "../../sandbox/scene.ts";
import { IN_AZURE, IN_GOOGLE } from "../../sandbox/sites.ts";
import { Refusal, TOKEN_PREFIX } from "../../sandbox/stand-ins/rest.ts";
import { diskOf } from "../../shared/providers/registry.ts";
import { verdicts } from "../support/judge.ts";
import { ACTIONS_ON, stackIn, stackWith } from "../support/stack.ts";

const ACTOR_ROLES = {
  Google: ["infra/google/actor.yaml"],
  Azure: ["infra/azure/actor.json", "infra/azure/cluster-user.json"],
};

test("one report holds all three clouds, each read where its cluster's nodes are", async () => {
  const stack = await stackWith((s) => s.orphan("shop/a"));
  for (const site of [IN_GOOGLE, IN_AZURE]) {
    const scene = new Scene(site.cloud, undefined, site);
    scene.mounted("web/uploads");
    scene.orphan("shop/a");
    await stack.sandbox.show(scene);
  }
  const { status, findings, coverage } = await stack
    .shell()
    .report("--context=prod", "--context=google", "--context=azure");

  expect(status).toBe(0);
  expect(coverage.gaps).toEqual([]);
  expect(findings.map(({ provider, verdict, monthlyCost }) => [provider, verdict, monthlyCost])).toEqual([
    ["azure", "leak", 21.68],
    ["google", "leak", 10],
    ["aws", "leak", 8],
  ]);
});

describe.each(["Google", "Azure"])("%s", (name) => {
  test("a PVC is deleted by name and restored from its receipt, and no other cloud is called", async () => {
    const { shell, cloud, cluster, made, aws } = await stackIn(name, (s) =>
      s.bound("shop/a", { tags: { team: "shop" } }),
    );
    const { cli, receipts } = shell();
    aws.calls = [];

    expect(await cli(["fix", "shop/a", "--action", "delete", "--yes"])).toMatchObject({ status: 0 });
    expect(cloud.disks.has(made.id)).toBe(false);
    expect(cluster.state.claim("shop/a")).toBeUndefined();
    expect(cloud.snapshots.size).toBe(1);
    expect(await cli(["restore", "shop/a", "--yes"])).toMatchObject({ status: 0 });
    const { spec, status } = cluster.state.claim("shop/a");
    const restored = cloud.disks.get(diskOf(cluster.state.volume(spec.volumeName).spec).id);
    expect(status.phase).toBe("Bound");
    expect(restored.labels ?? restored.tags).toMatchObject({ team: "shop" });

    expect(await cli(["expire", "--older-than", "0", "--yes"])).toMatchObject({ status: 0 });
    expect(cloud.snapshots.size).toBe(0);
    expect(aws.calls).toEqual([]);
    expect(JSON.stringify(receipts())).not.toContain(TOKEN_PREFIX);
  });

  test.each([[[]], [["--deployed"]]])("a drill %j passes with the shipped role, and leaves nothing", async (flags) => {
    const { shell, sandbox, cloud, cluster } = await stackIn(name, (s) => s.orphan("shop/a"), ACTIONS_ON);
    const everything = () =>
      structuredClone([
        [...cloud.disks],
        [...cloud.snapshots],
        [...cluster.state.collections.values()].flatMap((it) => [...it.keys()]),
      ]);
    const before = everything();
    const { status, stdout, stderr } = await shell().cli([
      "drill",
      "--yes",
      "--kms-key",
      "key-1",
      "--config",
      sandbox.configFile,
      ...flags,
    ]);

    expect(status, stdout + stderr).toBe(0);
    expect(everything(), stdout + stderr).toEqual(before);
    const role = ACTOR_ROLES[name].map((file) => readFileSync(file, "utf8")).join();
    expect([...cloud.needed].join()).toMatch(/disks.delete.*snapshots.delete/);
    expect([...cloud.needed].filter((permission) => !role.includes(permission))).toEqual([]);
  });

  test("refused credentials are a named gap, and nothing is a leak that could be deleted", async () => {
    const { shell, cloud } = await stackIn(name, (s) => s.released("shop/a"));
    cloud.intercept = (call, proceed) =>
      call.path === "/identity" ? proceed() : cloud.failure(new Refusal(401, "expired", "The token has expired."));
    const { status, coverage, findings, stdout, stderr } = await shell().report();

    expect(status).toBe(3);
    expect(coverage.gaps.join()).toContain("The token has expired.); sign in again");
    expect(findings.flatMap(({ actions }) => actions)).not.toContain("delete");
    expect(stdout + stderr).not.toContain(TOKEN_PREFIX);
  });
});

test("with no Google credentials the gap says how to get some, and --no-cloud needs none", async () => {
  const { shell, cloud } = await stackIn("Google", (s) => s.released("shop/a"));
  const env = { CLOUDSDK_AUTH_ACCESS_TOKEN: "", GOOGLE_APPLICATION_CREDENTIALS: "absent.json" };
  const audit = (...flags) => shell().cli(["audit", "--format", "json", ...flags], { env });
  const without = await audit();
  const noCloud = await audit("--no-cloud");

  expect(without).toMatchObject({
    status: 3,
    stdout: expect.stringContaining("gcloud auth application-default login"),
  });
  expect(noCloud.status).toBe(0);
  expect(verdicts(JSON.parse(noCloud.stdout).findings)).toEqual(["leak released-volume"]);
  expect(cloud.calls).toEqual([]);
});

test("with no Azure credentials the gap says how to get some", async () => {
  const { shell, cloud } = await stackIn("Azure", (s) => s.released("shop/a"));
  cloud.intercept = () => cloud.failure(new Refusal(400, "invalid_request", "Identity not found"));

  expect({ ...(await shell().report()), asked: cloud.calls[0].path }).toMatchObject({
    asked: "/identity",
    status: 3,
    coverage: { gaps: [expect.stringContaining("run az login")] },
  });
});

test.each([
  [["--project", "421337"], "not its number"],
  [["--subscription", "Production"], "not its name"],
  [["--project", "shop-prod", "--no-cloud"], "contradicts --project"],
])("%j is refused", async (flags, words) => {
  const { shell } = await stackWith(() => {});

  expect(await shell().cli(["audit", ...flags])).toMatchObject({ status: 2, stderr: expect.stringContaining(words) });
});
