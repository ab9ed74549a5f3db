import { readFileSync } from "node:fs";
import { DynamoDB } from "@aws-sdk/client-dynamodb";
import { expect, test } from "vitest";
import { WRITES } from "../../infra/roles.ts";
import { SCOPE } from "../../sandbox/sandbox.ts";
import { DAY, MINUTE } from "../../shared/util/time.ts";
import { ACTIONS_ON, stackWith } from "../support/stack.ts";

// test/stored/format-1 is what a deployment and the command line once wrote, with the estate as they left it.
// Never regenerate it: a new format gets a new folder, and this one must go on opening.

const sample = (name) => JSON.parse(readFileSync(`test/stored/format-1/${name}.json`, "utf8"));
const SAVED_AT = sample("receipt").endedAt;

/** A delete, its restore and a second delete, as release 0.3.0 stored them. */
const DELETED_TWICE = JSON.parse(readFileSync("test/stored/history/0.3.0.json", "utf8"));

async function storedStack() {
  const stack = await stackWith(
    (s) => Object.assign(s, { objects: sample("cluster"), disks: sample("disks"), snapshots: sample("snapshots") }),
    ACTIONS_ON,
  );
  stack.skip(SAVED_AT + MINUTE - Date.now());
  stack.aws.secrets.set("pv-auditor/signing-key", "sample-signing-key-for-the-stored-items");
  const table = new DynamoDB({});
  for (const Item of sample("table")) await table.putItem({ TableName: "pv-auditor", Item });
  return { ...stack, table };
}

test("the samples have every kind of item that any function may write", () => {
  const kinds = (keys) => new Set(keys.map((key) => key.split("#")[0]));
  expect(kinds([...sample("table"), ...DELETED_TWICE.table].map(({ pk }) => pk.S))).toEqual(
    kinds(Object.values(WRITES).flatMap(({ keys }) => keys)),
  );
});

test("stored findings, snoozes, memory and savings open, and a new audit has no news to tell", async () => {
  const stack = await storedStack();
  const { open } = await stack.signIn();
  const list = await open("/findings");

  expect((await open("/")).text).toMatch(/Leaked storage a month \$16\.00 3 leaks Saved so far .* \$11\.00 a month/);
  expect((await open(list.href("shop/snoozed"))).text).toContain("Snoozed until");
  expect((await open("/trail")).text).toMatch(
    /Delete shop\/held in prod On hold.*Delete 1 item Done.*Snoozed.*Delete shop\/deleted in prod Done/,
  );
  expect((await open("/batches/batch-0123456789abcdef")).text).toContain("1 done");
  expect(await stack.audit()).toEqual([]);
  expect(stack.slack.received.map(({ text }) => text)).toEqual(["Storage news: 3 resolved"]);

  stack.cluster.state.remove(sample("cluster").find(({ spec }) => spec?.hostPath));
  expect((await stack.audit())[0].findings.map(({ rule }) => rule)).toContain("backing-data-left");
});

test("a stored approval is carried out, a stored delete is restored, and stored snapshots expire by their tags", async () => {
  const stack = await storedStack();
  const { open } = await stack.signIn();
  await (await open((await open("/trail")).href("Delete shop/deleted in prod"))).submit("Approve: restore");

  expect((await stack.act()).map(({ title }) => title).sort()).toEqual([
    "Deleted shop/held in prod",
    "Restored shop/deleted in prod",
  ]);
  for (const days of [28, 4]) {
    stack.skip(days * DAY);
    await stack.act();
  }
  expect([...stack.ec2.snapshots.keys()]).toEqual([sample("receipt").saved.snapshotId]);
});

test("a stored receipt restores, and a new delete tags its snapshot as the stored one is tagged", async () => {
  const stack = await storedStack();
  const { cli, write } = stack.shell();
  expect(await cli(["restore", write("receipt.json", sample("receipt")), "--yes"])).toMatchObject({ status: 0 });
  const { volumeName } = stack.cluster.state.claim("shop/by-hand").spec;
  expect(stack.ec2.volumes.get(stack.cluster.state.volume(volumeName).spec.csi.volumeHandle)).toMatchObject({
    VolumeType: "io2",
    Iops: 1000,
  });

  await stack.act();
  const keys = ({ Tags }) => Tags.map(({ Key }) => Key);
  expect(keys([...stack.ec2.snapshots.values()].at(-1))).toEqual(expect.arrayContaining(keys(sample("snapshots")[0])));
});

test("an item or a receipt from a later release is refused, not misread", async () => {
  const stack = await storedStack();
  const Item = { ...sample("table").find(({ pk }) => pk.S === "scopes"), format: { N: "2" } };
  await stack.table.putItem({ TableName: "pv-auditor", Item });
  const { cli, write } = stack.shell();

  await expect(stack.store.scopes.all()).rejects.toThrow("from a later pv-auditor");
  expect(await cli(["restore", write("later.json", { ...sample("receipt"), format: 2 })])).toMatchObject({
    status: 2,
    stderr: expect.stringContaining("Upgrade"),
  });
});

test("a delete that release 0.1.0 left half-way finishes, and that release's links still open", async () => {
  const left = JSON.parse(readFileSync("test/stored/half-way/0.1.0.json", "utf8"));
  const snapshots = left.snapshots.map((snapshot) => ({ ...snapshot, State: "completed" }));
  const stack = await stackWith(
    (s) => Object.assign(s, { objects: left.cluster, disks: left.disks, snapshots }),
    ACTIONS_ON,
  );
  stack.skip(left.savedAt + MINUTE - Date.now());
  stack.aws.secrets.set("pv-auditor/signing-key", "sample-signing-key-for-the-stored-items");
  for (const Item of left.table) await new DynamoDB({}).putItem({ TableName: "pv-auditor", Item });
  const { open } = stack.browser();

  expect((await open(left.links.action)).text).toContain("Waiting for snapshot");
  expect((await open(left.links.used)).text).toContain("This link has been used");
  await stack.approve(left.links.unused);
  expect((await stack.act()).map(({ title }) => title).sort()).toEqual([
    "Deleted shop/alerted in prod",
    "Deleted shop/half-way in prod",
  ]);
  await (await open(left.links.action)).submit("Approve: restore");
  expect((await stack.act()).map(({ title }) => title)).toEqual(["Restored shop/half-way in prod"]);
  expect(stack.ec2.snapshots.size).toBe(2);
  expect(stack.cluster.state.claim("shop/half-way").status.phase).toBe("Bound");
});

/** The items as an earlier release would have left them: it listed no action under its storage, and derived nothing. */
const withoutHistory = (items) =>
  items
    .filter(({ pk }) => !/^(history|savings)#/.test(pk.S))
    .map((item) => {
      const { listedUnder: _listed, laterFate: _fate, ...data } = JSON.parse(item.data.S);
      return item.pk.S.startsWith("action#") ? { ...item, data: { S: JSON.stringify(data) } } : item;
    });

test.each([
  ["this release", DELETED_TWICE.table],
  ["an earlier release", withoutHistory(DELETED_TWICE.table)],
])("the actions that %s stored form one history, before and after act has first run", async (_, items) => {
  const stack = await stackWith(() => {}, ACTIONS_ON);
  stack.skip(DELETED_TWICE.savedAt + MINUTE - Date.now());
  for (const Item of items) await new DynamoDB({}).putItem({ TableName: "pv-auditor", Item });
  const { open } = await stack.signIn();
  const firstDelete = [...(await open("/trail")).html.matchAll(/\/actions\/delete-\w+/g)].at(-1)[0];

  expect((await open(firstDelete)).text).toContain("has the newest data");
  await stack.act();
  expect((await open(firstDelete)).text).toContain("has the newest data");
  expect((await stack.store.scopes.savings(SCOPE)).filter(({ restoredAt }) => !restoredAt)).toHaveLength(1);
  expect(await stack.store.scopes.savings(SCOPE)).toHaveLength(2);
});
