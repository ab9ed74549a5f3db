import { expect, test } from "vitest";
import { changesSince } from "../../shared/history/baseline.ts";
import { examine } from "../../shared/providers/registry.ts";
import { seriesOf } from "../../shared/report/series.ts";
import { finishedJob } from "../support/dead-ends.ts";
import { AS_OF, dumpOf, findingsOf, inventoryOf, judge, newScene, withUnread } from "../support/judge.ts";
import { mixedEstate } from "../support/mixed.ts";
import { workspace } from "../support/run.ts";
import { stackWith } from "../support/stack.ts";

function shellOn(scene) {
  const { cli, write } = workspace();
  const audit = (...flags) =>
    cli([
      "audit",
      "--cluster-file",
      write("prod.json", dumpOf(scene)),
      "--volumes-file",
      write("disks.json", { Volumes: scene.disks }),
      "--all-clusters",
      "--as-of",
      AS_OF.toISOString(),
      ...flags,
    ]);
  return { audit, write, json: async (...flags) => JSON.parse((await audit("-o", "json", ...flags)).stdout) };
}

const labelled = (labels) => ({ labels });

test.each([
  [
    "the PVC's, before all others",
    { claim: labelled({ owner: "claim" }), volume: labelled({ team: "volume" }), tags: { team: "disk" } },
    "claim",
  ],
  ["the PV's", { volume: { annotations: { "example.com/owner": "volume" } }, tags: { team: "disk" } }, "volume"],
  ["the disk's, in any case", { tags: { "cost:Team": "disk" } }, "disk"],
  ["team before owner", { claim: labelled({ owner: "a", "x.io/team": "b" }) }, "b"],
  ["nobody, for a key that only ends alike", { claim: labelled({ steam: "a", "file-owner": "b", team: "" }) }, null],
])("the owner is %s", (_, options, owner) =>
  expect(findingsOf((s) => s.bound("shop/a", options))).toMatchObject([{ owner }]),
);

test("a namespace's owner comes before its disks', and the keys can be chosen", () => {
  const arrange = (s) => [
    s.namespace("shop", labelled({ team: "namespace", squad: "red" })),
    s.released("shop/a", { tags: { team: "disk" } }),
    s.orphan("shop/b"),
  ];
  expect(findingsOf(arrange).map(({ owner }) => owner)).toEqual(["namespace", "namespace"]);
  expect(findingsOf(arrange, { ownerKeys: ["squad"] })[0].owner).toBe("red");
});

test("sixty findings fit two screens, folded, with no name broken and the unpriced ranked and totalled", async () => {
  const { audit, json } = shellOn(mixedEstate());
  const { stdout } = await audit();

  expect((await json()).findings.length).toBe(60);
  expect(stdout.split("\n").length).toBeLessThanOrEqual(80);
  expect(stdout).toMatch(/12 findings +6,000 GiB +\$480\.00 +not known +events\/data-kafka-\* in prod \(data\)/);
  expect(stdout).toMatch(
    /10,500 GiB +no price +90d {2}media\/archive-\*.*\$5\.12 +90d {2}ci\/cache-pr-\*.*10,500 GiB with no price/s,
  );
  expect(stdout).toContain("tools/registry-storage-for-the-old-internal-image-mirror");
  // Files cannot promise --all-clusters for a live cluster, nor say how many findings it has.
  expect(stdout).toMatch(/To delete what a live audit finds.*\s+pv-auditor fix --where verdict=leak --action delete\n/);
});

test("each owner's leaks add up to the total, in every format", async () => {
  const { audit, json } = shellOn(mixedEstate());
  const { totals, groups } = await json("--group-by", "owner");
  const cents = (amounts) => amounts.map((it) => Math.round(100 * Number(it))).sort((a, b) => b - a);
  const expected = cents(groups.map((group) => group.totals.leak.monthlyCost));
  const figures = async (format, pattern, within = /.*/s) => [
    ...(await audit("--group-by", "owner", "-o", format)).stdout.match(within)[0].matchAll(pattern),
  ];
  const byOwner = (pairs) => {
    const sums = {};
    for (const [owner, amount] of pairs) sums[owner] = (sums[owner] ?? 0) + Number(amount);
    return cents(Object.values(sums));
  };

  expect(groups.map(({ name }) => name)).toEqual(["data", "payments", "platform", null]);
  expect(expected.reduce((a, b) => a + b)).toEqual(Math.round(100 * totals.leak.monthlyCost));
  expect({
    table: cents((await figures("table", /leaks at \$([\d.]+)/g)).map(([, amount]) => amount)),
    html: cents(
      (await figures("html", /\$([\d.]+)/g, /Leaked storage by owner.*?<\/section>/s)).map(([, amount]) => amount),
    ),
    markdown: cents(
      (await figures("markdown", /^\| [\w ]+ \| \d+ \| \d+ \(\\\$([\d.]+)\)/gm)).map(([, amount]) => amount),
    ),
    csv: byOwner(
      (await figures("csv", /^\w+,[\w-]+,leak,(?:[^,]*,){8}([\d.]*),.*,(\w*)(?:,[^,\n]*){7}$/gm)).map(
        ([, amount, owner]) => [owner, amount],
      ),
    ),
    prometheus: byOwner(
      (await figures("prometheus", /^pv_auditor_monthly_cost_dollars.*"leak".*owner="(.*)"\} (.*)/gm)).map(
        ([, ...pair]) => pair,
      ),
    ),
  }).toEqual({ table: expected, html: expected, markdown: expected, csv: expected, prometheus: expected });
});

test("two conditions on one key mean either, on two keys both, and the gate sees only what is shown", async () => {
  const { audit, json } = shellOn(mixedEstate());
  const { findings, totals } = await json(
    "--where",
    "owner=platform",
    "--where",
    "owner=(none)",
    "--where",
    "rule=released-volume",
  );

  expect(findings.length).toBe(11);
  expect(totals.leak.count).toBe(11);
  expect(await audit("-n", "ci", "--fail-on", "at-risk")).toMatchObject({
    status: 0,
    stdout: expect.stringContaining("fix --where namespace=ci --action delete"),
  });
  for (const condition of ["team=a", "verdict=leaks"])
    expect(await audit("--where", condition)).toMatchObject({ status: 2, stderr: expect.stringContaining("Expected") });
});

test("a filter that cannot match what was read is not taken for an all-clear", async () => {
  const scene = mixedEstate();
  for (const namespace of scene.objects.filter(({ kind }) => kind === "Namespace")) scene.drop(namespace);
  const { audit } = shellOn(scene);

  expect(await audit("--where", "cluster=prd")).toMatchObject({
    status: 2,
    stderr: expect.stringContaining("no cluster named prd was read. The audit read these clusters: prod."),
  });
  expect(await audit("--where", "cluster=prod", "--where", "cluster=(none)")).toMatchObject({ status: 0, stderr: "" });
  expect((await audit("--where", "owner=payments")).stderr).toContain("no Namespace objects were read for prod");
});

test("an owner stays text in every format", async () => {
  const scene = newScene();
  scene.bound("shop/a", { claim: { annotations: { team: '=a"\\|<b>[c](d)\u200f\u061c\u202e\u001b\n} 1' } } });
  const { audit } = shellOn(scene);
  const shown = {
    html: "&lt;b&gt;",
    markdown: "\\|\\<b\\>\\[c\\]",
    prometheus: 'owner="=a\\"\\\\|',
    csv: `"'=a`,
    table: "\\u202e\\u001b",
  };

  for (const [format, text] of Object.entries(shown)) {
    const { stdout } = await audit("-o", format);
    expect(stdout, format).toContain(text);
    expect(/[\p{Cc}\u200f\u061c\u202e]/u.test(stdout.replaceAll("\n", "")), format).toBe(false);
  }
});

test("metrics name at most fifty owners, and lose nothing", () => {
  const series = seriesOf(
    findingsOf((s) =>
      Array.from({ length: 70 }, (_, at) => s.bound(`shop/a${at}`, { claim: labelled({ team: `t${at}` }) })),
    ),
  );
  expect(series.length).toBe(51);
  expect(series.find(({ owner }) => owner === "(other)")).toMatchObject({ count: 20, monthlyCost: 160 });
});

test("metrics carry the outlook of idle storage", async () => {
  const scene = newScene();
  finishedJob(scene, "shop/run", "a");
  scene.bound("shop/a");
  scene.released("shop/b");
  const lines = (await shellOn(scene).audit("-o", "prometheus")).stdout.match(/^pv_auditor_findings\{.*/gm);

  expect(lines.find((line) => line.includes('verdict="idle"'))).toContain('outlook="likely-waste"');
  expect(lines.find((line) => line.includes('verdict="leak"'))).not.toMatch(/outlook="\w/);
});

test("a baseline gives the dollars that went and came, net of safety snapshots, and no saving for reuse", async () => {
  const stack = await stackWith((s) => [s.bound("shop/old", { gib: 1000 }), s.bound("shop/reused", { gib: 200 })]);
  const { cli, report, write } = stack.shell();
  const last = write("last.json", await report());
  await cli(["fix", "shop/old", "--action", "delete", "--yes"]);
  await stack.add((s) => [s.pod("shop/app", ["reused"]), s.bound("shop/new", { gib: 100 })]);

  expect((await report("--baseline", last)).changes.cost).toEqual({
    removed: { count: 1, monthlyCost: 80 },
    inUseAgain: { count: 1, monthlyCost: 16 },
    newlyUnused: { count: 1, monthlyCost: 8 },
    safetySnapshots: 50,
    netSaving: 22,
    unpriced: 0,
  });
  for (const format of ["table", "markdown", "html"]) {
    const { stdout } = await cli(["audit", "--baseline", last, "-o", format]);
    expect(stdout.replace(/\s+/g, " ").replaceAll("\\", ""), format).toContain("Net, waste is down by $22.00 a month.");
  }
});

test("a baseline marks what is new and gates on it, and must be one of our whole reports", async () => {
  const scene = newScene();
  const old = scene.released("shop/old");
  scene.released("shop/standing");
  const { audit, json, write } = shellOn(scene);
  const last = write("last.json", await json());
  const partial = write("part.json", await json("-n", "shop"));
  expect(await audit("--baseline", last, "--fail-on", "new")).toMatchObject({ status: 0 });

  scene.drop(old.volume);
  scene.disks.shift();
  scene.released("shop/fresh");
  expect(await audit("--baseline", last, "--fail-on", "new")).toMatchObject({
    status: 1,
    stdout: expect.stringMatching(/NEW shop\/fresh.*RESOLVED\n {2}- shop\/old.*1 new, 1 resolved\./s),
  });
  for (const [flags, why] of [
    [["--baseline", "prod.json"], "it is not a pv-auditor report"],
    [["--baseline", partial], "it has only the findings that match namespace=shop"],
    [["--fail-on", "new"], "needs a --baseline"],
  ])
    expect(await audit(...flags)).toMatchObject({ status: 2, stderr: expect.stringContaining(why) });
});

const gone = (scene, { volume }) => {
  scene.drop(volume);
  scene.disks.length = 0;
  return inventoryOf(scene);
};

test.each([
  ["its PV and disk have gone", gone, "resolved"],
  ["only its PV has, so that its disk is an orphan", (s, made) => s.drop(made.volume) ?? inventoryOf(s), "standing"],
  ["PVs were not read", (s, made) => withUnread(gone(s, made), "volumes"), "unconfirmed"],
  ["disks were not read", (s, made) => withUnread(gone(s, made), "disks"), "unconfirmed"],
  ["the cloud was left out", (s, made) => ({ ...gone(s, made), cloud: undefined }), "unconfirmed"],
  [
    "another region was read",
    (s, made) => ({ ...gone(s, made), cloud: { ...inventoryOf(s).cloud, locations: ["eu-west-1"] } }),
    "unconfirmed",
  ],
  ["another cluster was read", () => inventoryOf(newScene("staging")), "unconfirmed"],
  [
    "it is being deleted",
    (s, { volume }) => Object.assign(volume.metadata, { deletionTimestamp: AS_OF.toISOString() }) && inventoryOf(s),
    "unconfirmed",
  ],
])("a leak is resolved only if its storage is seen to be gone, when %s", (_, change, expected) => {
  const scene = newScene();
  const made = scene.released("shop/old");
  const baseline = judge(inventoryOf(scene));
  const inventory = change(scene, made);
  const changes = changesSince(baseline, examine(inventory, { asOf: AS_OF }), inventory, {});

  expect(changes.new).toEqual([]);
  expect(["resolved", "unconfirmed"].find((list) => changes[list].length > 0) ?? "standing").toEqual(expected);
});

const whenScaled = { persistentVolumeClaimRetentionPolicy: { whenScaled: "Delete" } };

test.each([
  ["deleted-on-scale-down", (s) => s.statefulSet("shop/db", 1, whenScaled), { workloads: [] }],
  [
    "stale-attachment",
    (s, { name }) =>
      s.add("storage.k8s.io/v1", "VolumeAttachment", "a", {
        spec: { nodeName: "gone", source: { persistentVolumeName: name } },
      }),
    { attachments: [] },
  ],
])("%s is not resolved by leaving out the kind that shows it", (rule, arrange, leftOut) => {
  const scene = newScene();
  arrange(scene, scene.mounted("shop/data-db-0"));
  const whole = inventoryOf(scene);
  const inventory = { ...whole, clusters: [{ ...whole.clusters[0], ...leftOut }] };
  expect(changesSince(judge(whole), examine(inventory, { asOf: AS_OF }), inventory, {})).toMatchObject({
    resolved: [],
    unconfirmed: [{ rule }],
  });
});

test("a shared disk is resolved by Retain, and not by leaving out the other cluster", () => {
  const prod = newScene();
  const standby = newScene("standby");
  const source = { nfs: { server: "files.example", path: "/export" } };
  const { volume } = prod.mounted("shop/a", { source });
  standby.mounted("shop/a", { source, policy: "Retain" });
  const baseline = judge(inventoryOf(prod, standby));
  const changes = (inventory) => changesSince(baseline, examine(inventory, { asOf: AS_OF }), inventory, {});

  expect(changes(inventoryOf(prod))).toMatchObject({ resolved: [], unconfirmed: [{ rule: "shared-disk" }] });
  volume.spec.persistentVolumeReclaimPolicy = "Retain";
  expect(changes(inventoryOf(prod))).toMatchObject({ resolved: [{ rule: "shared-disk" }], unconfirmed: [] });
});

test("it takes kubectl's flags, names who approved, and lists what can be restored", async () => {
  const stack = await stackWith((s) => [s.bound("shop/data"), s.bound("web/data")]);
  const { cli, write } = workspace();
  const kubeconfig = ["--kubeconfig", write("config", stack.kubeconfig())];
  expect(await cli(["restore"])).toMatchObject({
    status: 0,
    stdout: "",
    stderr: expect.stringContaining("No receipt"),
  });
  expect(await cli(["audit", "--kubeconfig", "nowhere"])).toMatchObject({
    status: 2,
    stderr: expect.stringContaining("no kubeconfig at nowhere"),
  });

  expect(await cli(["fix", "data", "-n", "shop", "--action", "delete", "--yes", ...kubeconfig])).toMatchObject({
    status: 0,
  });
  expect((await cli(["restore"])).stdout).toMatch(
    /^shop\/data in prod\n {2}100 GiB; delete approved on \S+ by [^@]+@.*pv-auditor restore pv-auditor-receipts/s,
  );
  expect(await cli(["restore", "shop/data", "--yes", ...kubeconfig])).toMatchObject({ status: 0 });
  expect((await cli(["restore"])).stdout).toBe("");
  expect(stack.cluster.state.claim("web/data")).toEqual(expect.anything());
});

test("a report with no cloud names no cloud's prices", async () => {
  const scene = newScene();
  scene.released("shop/a", { source: { nfs: { server: "files", path: "/a" } } });
  const { cli, write } = workspace();
  const { stdout } = await cli(["audit", "--cluster-file", write("prod.json", dumpOf(scene))]);

  expect(stdout).toContain("No cloud disks were read");
  expect(stdout).not.toContain("AWS");
});
