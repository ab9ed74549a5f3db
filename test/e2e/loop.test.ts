import { readFileSync } from "node:fs";
import { KMS } from "@aws-sdk/client-kms";
import { afterAll, beforeAll, expect, test } from "vitest";
import { awsEnvironment } from "../../sandbox/environment.ts";
import { Scene } from "../../sandbox/scene.ts";
import { HOME_ACCOUNT } from "../../sandbox/stand-ins/aws.ts";
import { isAllowed } from "../support/iam.ts";
import { run, workspace } from "../support/run.ts";
import { launch } from "./support/browser.ts";
import { SECRETS, startDeployment } from "./support/deployment.ts";
import { realStatefulSet } from "./support/moto.ts";
import { MEMBER_ACCOUNT } from "./support/packaged.ts";
import { eventually } from "./support/tools.ts";

// One story, in order: each test goes on from where the last left off.

let lab;
let page;
let browser;
let estate;
let alert;

beforeAll(async () => {
  [lab, browser] = await Promise.all([startDeployment(), launch()]);
  page = await browser.newPage();

  const prod = new Scene("prod");
  const data = new Scene("data");
  estate = {
    retained: prod.bound("shop/ledger", { policy: "Retain", gib: 100 }),
    left: prod.bound("shop/data-db-0", { gib: 50, iops: 4000, throughput: 250, tags: { team: "shop" } }),
    orphan: { disk: prod.orphan("shop/cache", { gib: 200 }) },
    live: prod.mounted("shop/orders"),
    elsewhere: data.bound("lake/data-old-0", { gib: 10 }),
    wanted: data.bound("lake/archive", { gib: 5 }),
  };
  estate.left.disk.Encrypted = true;
  const set = realStatefulSet(prod, "shop/db", 1);
  await Promise.all([lab.home.play(prod, lab.prod), lab.member.play(data, lab.data)]);

  const pod = { apiVersion: "v1", kind: "Pod", metadata: { namespace: "shop", name: "db-0" } };
  await eventually(() => lab.prod.get(pod));
  await lab.prod.remove(set);
  await lab.prod.remove(estate.retained.claim);
  await lab.prod.isGone(pod);
  await lab.prod.phaseIs(estate.retained.volume, "Released");
});

afterAll(() => Promise.all([lab?.stop(), browser?.close()]));

const leaks = () => [estate.orphan, estate.left, estate.retained];
const costs = (findings) => findings.map(({ rule, verdict, disk, monthlyCost }) => [rule, verdict, disk, monthlyCost]);
const threeLeaks = () => [
  ["orphaned-disk", "leak", estate.orphan.disk.VolumeId, 16],
  ["abandoned-claim", "leak", estate.left.disk.VolumeId, 14],
  ["released-volume", "leak", estate.retained.disk.VolumeId, 8],
];
const cli = (user = "reader") => workspace({ ...awsEnvironment(lab.aws.url), KUBECONFIG: lab.prod.kubeconfig(user) });

async function approve(link) {
  await page.goto(link);
  await page.getByRole("button", { name: /^Approve/ }).click();
  await page.getByRole("heading", { name: "Steps" }).waitFor();
  return page.url();
}

const finish = (url) =>
  eventually(async () => {
    await lab.invoke("act");
    await page.goto(url);
    return (
      /Done|Needs a person/.test(await page.locator("header .badge").innerText()) && page.locator(".notice").innerText()
    );
  });

test("the command line finds the three leaks, with only the reader's rights", async () => {
  const { status, findings, coverage } = await cli().report("--min-age", "0");

  expect({ status, coverage }).toEqual({ status: 0, coverage: { complete: true, gaps: [], codes: [] } });
  expect(costs(findings)).toEqual(threeLeaks());
});

test("the schedule fires, and each account's alert reaches SNS and Slack", async () => {
  expect(await lab.audit()).toEqual({ requests: 2, batchItemFailures: [] });

  const alerts = await lab.alerts();
  const [home, member] = [HOME_ACCOUNT, MEMBER_ACCOUNT].map((id) => alerts.find(({ scope }) => scope.startsWith(id)));
  alert = { home, member };
  expect(alerts).toHaveLength(2);
  expect(costs(home.findings)).toEqual(threeLeaks());
  expect(home).toMatchObject({
    type: "summary",
    totals: { leak: { count: 3, monthlyCost: 38 } },
    gaps: { standing: [] },
  });
  expect(member.findings.map(({ cluster, claim }) => `${cluster} ${claim}`)).toEqual([
    "data lake/data-old-0",
    "data lake/archive",
  ]);
  expect(lab.slack.received.map(({ text }) => text)).toContain(
    "First storage audit: 3 storage leaks costing $38.00 a month",
  );
  for (const { disk } of [estate.orphan, estate.retained])
    expect(JSON.stringify(lab.slack.received)).toContain(disk.VolumeId);
});

test("opening the links changes nothing", async () => {
  const before = lab.aws.calls.length;
  for (const link of alert.home.findings.flatMap(({ links }) => Object.values(links)))
    for (const method of ["GET", "HEAD"]) expect((await fetch(link, { method })).status).toBe(200);

  expect(new Set(lab.aws.calls.slice(before).map(({ action }) => action))).toEqual(
    new Set(["GetSecretValue", "GetItem", "Query"]),
  );
  await lab.invoke("act");
  for (const { disk } of leaks()) expect(await lab.home.disk(disk.VolumeId)).toBeDefined();
});

test("approving in Chromium leaves a completed snapshot of each, and removes PVC, PV and disk", async () => {
  const liveBefore = await Promise.all([
    lab.prod.get(estate.live.claim),
    lab.prod.get(estate.live.volume),
    lab.home.disk(estate.live.disk.VolumeId),
  ]);
  const actions = [];
  for (const { links } of alert.home.findings) actions.push(await approve(links.review));
  for (const url of actions) expect(await finish(url)).toMatch(/^Snapshot snap-\w+ holds the data/);
  estate.left.actionUrl = actions[1];

  for (const { disk, claim, volume } of leaks()) {
    const snapshots = await lab.home.snapshotsOf(disk.VolumeId);
    expect(snapshots.map(({ State }) => State)).toEqual(["completed"]);
    expect(snapshots[0].Tags.filter(({ Key }) => !Key.startsWith("pv-auditor/"))).toEqual([]);
    expect(await lab.home.disk(disk.VolumeId)).toBeUndefined();
    for (const object of [claim, volume].filter(Boolean)) expect(await lab.prod.get(object)).toBeUndefined();
  }
  expect(
    await Promise.all([
      lab.prod.get(estate.live.claim),
      lab.prod.get(estate.live.volume),
      lab.home.disk(estate.live.disk.VolumeId),
    ]),
  ).toEqual(liveBefore);
  expect((await lab.alerts()).map(({ title }) => title)).toContain("Deleted shop/data-db-0 in prod");
});

test("a restore ends with the PVC Bound, on a disk of the same type, IOPS, key and tags", async () => {
  expect(await finish(await approve(estate.left.actionUrl))).toContain("PVC shop/data-db-0 is Bound");

  const claim = await lab.prod.get(estate.left.claim);
  const { spec } = await lab.prod.get(estate.left.volume);
  const { VolumeType, Iops, Throughput, Size, Tags } = estate.left.disk;
  expect(claim.status.phase).toBe("Bound");
  expect(spec.persistentVolumeReclaimPolicy).toBe("Retain");
  expect(await lab.home.disk(spec.csi.volumeHandle)).toMatchObject({
    VolumeType,
    Iops,
    Throughput,
    Size,
    Tags,
    Encrypted: true,
  });
});

test("in the other account, delete and keep go through the assumed role and the relay", async () => {
  const [old, archive] = alert.member.findings;
  estate.elsewhere.actionUrl = await approve(old.links.review);
  await finish(estate.elsewhere.actionUrl);
  await finish(await approve(archive.links.keep));

  expect(await lab.member.disk(estate.elsewhere.disk.VolumeId)).toBeUndefined();
  expect(await lab.member.snapshotsOf(estate.elsewhere.disk.VolumeId)).toHaveLength(1);
  expect((await lab.member.disk(estate.wanted.disk.VolumeId)).Tags).toContainEqual({
    Key: "pv-auditor/keep",
    Value: "true",
  });
  expect((await lab.data.get(estate.wanted.claim)).metadata.labels).toEqual({ "pv-auditor/keep": "true" });
});

test("events and the webhook mark scopes due, and the next audits tell what was resolved", async () => {
  for (const name of ["ebs-delete-volume", "cloudtrail-detach-volume", "cloudtrail-delete-cluster"])
    expect(await lab.invoke("events", JSON.parse(readFileSync(`test/events/${name}.json`, "utf8")))).toEqual({
      due: [`${HOME_ACCOUNT}:us-east-1`],
    });
  const notified = await run("examples/notify.sh", ["data"], {
    env: { PV_AUDITOR_URL: lab.web.url, PV_AUDITOR_SECRET: SECRETS.webhook },
  });
  expect(JSON.parse(notified.stdout)).toEqual({ due: [`${MEMBER_ACCOUNT}:us-east-1`] });

  await lab.alerts();
  expect(await lab.audit({ job: "due" })).toEqual({ requests: 2, batchItemFailures: [] });
  expect((await lab.alerts()).map(({ title }) => title).sort()).toEqual([
    "Storage news: 1 new, 3 resolved",
    "Storage news: 1 resolved, 1 no longer leaked storage",
  ]);
});

test("doctor passes from inside the functions, and says who it was", async () => {
  const { status, stdout } = await cli().cli(["doctor", "--deployed", "--config", lab.configFile]);

  expect(stdout).not.toContain("FAIL");
  expect(status).toBe(0);
  for (const user of ["audit", "act", "reader", "actor"])
    expect(stdout).toMatch(new RegExp(`as\\s+pv-auditor-${user}\\n`));
});

test("logs are JSON, carry metrics, and hold no secret or link", async () => {
  await lab.invoke("schedule", { job: "measure" });
  const text = await eventually(() => lab.logs.join("").includes("LeakedMonthlyCost") && lab.logs.join(""));
  const entries = text
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line));

  expect(entries).toContainEqual(expect.objectContaining({ LeakedMonthlyCost: 14, service: "pv-auditor" }));
  expect(entries).toContainEqual(expect.objectContaining({ message: "action ended", state: "done", service: "act" }));
  for (const secret of [...Object.values(SECRETS), "secret-path", "k8s-aws-v1", "eyJ"])
    expect(text).not.toContain(secret);
});

test("a restore goes through the relay too, which has logged nothing", async () => {
  expect(await finish(await approve(estate.elsewhere.actionUrl))).toContain("PVC lake/data-old-0 is Bound");
  expect((await lab.data.get(estate.elsewhere.claim)).status.phase).toBe("Bound");
  expect(lab.relayLogs).toEqual([]);
});

async function everythingIn(account, plane) {
  const names = (plural) => plane.as("admin").list(`/api/v1/${plural}`, ({ metadata }) => metadata.name);
  return Promise.all([
    ...["namespaces", "persistentvolumes", "persistentvolumeclaims"].map(names),
    account.ec2.describeVolumes({}).then(({ Volumes }) => Volumes.map(({ VolumeId }) => VolumeId)),
    account.ec2
      .describeSnapshots({ OwnerIds: ["self"] })
      .then(({ Snapshots }) => Snapshots.map(({ SnapshotId }) => SnapshotId)),
  ]);
}

const PASSED = { status: 0, stdout: expect.stringContaining("The drill passed. Nothing is left behind.") };

test("a drill passes with one's own credentials, under a customer's key, and leaves nothing", async () => {
  const before = await everythingIn(lab.home, lab.prod);
  const { KeyMetadata } = await new KMS(lab.moto.home).createKey({});

  expect(await cli("admin").cli(["drill", "--yes", "--kms-key", KeyMetadata.Arn])).toMatchObject(PASSED);
  expect(await everythingIn(lab.home, lab.prod)).toEqual(before);
});

test("a drill passes with the stack's roles, in another account and through the relay, and leaves nothing", async () => {
  const before = await everythingIn(lab.member, lab.data);
  const { KeyMetadata } = await new KMS({ ...lab.moto.home, credentials: lab.member.credentials }).createKey({});
  const { accessKeyId, secretAccessKey, sessionToken } = lab.member.credentials;
  const shell = cli();
  const env = {
    AWS_ACCESS_KEY_ID: accessKeyId,
    AWS_SECRET_ACCESS_KEY: secretAccessKey,
    AWS_SESSION_TOKEN: sessionToken,
    AWS_SHARED_CREDENTIALS_FILE: shell.write(
      "credentials",
      "[stack]\naws_access_key_id=home\naws_secret_access_key=home",
    ),
    KUBECONFIG: lab.data.kubeconfig("admin"),
  };
  const flags = ["--deployed", "--config", lab.configFile, "--stack-profile", "stack", "--kms-key", KeyMetadata.Arn];

  expect(await shell.cli(["drill", "--yes", ...flags], { env })).toMatchObject(PASSED);
  expect(await everythingIn(lab.member, lab.data)).toEqual(before);
  expect(lab.aws.calls.findLast(({ url }) => url.pathname.includes("pv-auditor-act/")).principal).toBe("home");
});

test("IAM allows every call that the functions made", async () => {
  const made = lab.authorizations();
  const denied = [];
  for (const request of made) if (!(await isAllowed(lab.stack.roles, request))) denied.push(request);

  console.log(`${made.length} distinct authorizations simulated`);
  expect(denied).toEqual([]);
  expect(new Set(made.map(({ role }) => role))).toEqual(new Set(Object.keys(lab.stack.roles)));
});
