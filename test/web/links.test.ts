import { expect, test } from "vitest";
import { localPath } from "../../sandbox/scene.ts";
import { DAY, MINUTE } from "../../shared/util/time.ts";
import { ACTIONS_ON, actionsOn, stackWith } from "../support/stack.ts";

async function alerted(config = ACTIONS_ON, arrange = (s) => [s.bound("shop/a", { gib: 200 }), s.bound("shop/b")]) {
  const stack = await stackWith(arrange, config);
  const [{ findings }] = await stack.audit();
  stack.aws.calls = [];
  const browser = stack.browser();
  return {
    ...stack,
    ...findings[0].links,
    findings,
    open: browser.open,
    post: (url, fields = {}, headers = {}) =>
      browser.open(url, { method: "POST", body: new URLSearchParams(fields), headers }),
    expectNoChange() {
      expect(stack.tableWrites()).toEqual([]);
      expect(stack.changes()).toEqual([]);
    },
  };
}

const refusal = (status, words) => ({ status, text: expect.stringContaining(words), forms: [] });
const partsOf = (link) => link.split("/l/")[1].split(".");

test("a link shows its one plan, and prefetching it changes nothing and uses nothing up", async () => {
  const stack = await alerted();
  for (const link of [stack.review, stack.keep, stack.snooze])
    for (const method of ["GET", "HEAD"]) await stack.open(link, { method });
  const page = await stack.open(stack.review);

  stack.expectNoChange();
  expect(page.forms.map(({ label }) => label)).toEqual(["Approve: snapshot and delete"]);
  expect(page.text).toMatch(new RegExp(`Delete PVC shop/a.*Snapshot disk ${stack.made[0].id}`));
  expect(Object.fromEntries(page.headers)).toMatchObject({
    "cache-control": "no-store",
    "referrer-policy": "same-origin",
    "content-security-policy": expect.stringMatching(/^default-src 'none'; (?!.*unsafe)/),
  });
});

test("a link approves once, however many posts race", async () => {
  const stack = await alerted();
  const pages = await Promise.all(Array.from({ length: 5 }, () => stack.post(stack.review)));
  for (const { text } of pages) expect(text).toContain("Nothing has been changed yet");
  expect(await stack.store.actions.due(Date.now())).toHaveLength(1);

  const cancelled = await Promise.all([pages[0].submit("Cancel"), pages[0].submit("Cancel")]);
  stack.aws.calls = [];
  expect(await stack.open(stack.review)).toMatchObject(refusal(409, "This link has been used"));
  for (const page of [...cancelled, await stack.post(stack.review)])
    expect(page.text).toMatch(/^(?!.*too late).*Cancelled.*Try again.*pv-auditor fix \S+ --action delete/);
  stack.expectNoChange();
});

test("an altered, forged or borrowed token changes nothing", async () => {
  const stack = await alerted();
  const [payload, signature] = partsOf(stack.review);
  const claims = await stack.tokens.verify("link", `${payload}.${signature}`);
  const encoded = (text) => Buffer.from(text).toString("base64url");
  const tokens = [
    [partsOf(stack.findings[1].links.review)[0], signature].join("."),
    [encoded(`9${Buffer.from(payload, "base64url")}`), signature].join("."),
    [encoded('{"alg":"none"}'), encoded(JSON.stringify({ ...claims, aud: "link", exp: 9e9 })), ""].join("."),
    [payload, signature.slice(0, -1) + String.fromCharCode(signature.charCodeAt(42) + 1)].join("."),
    `${payload}.`,
    payload,
    (await stack.tokens.sign("action", claims, Date.now() + DAY)).replace(/^.*?\./, ""),
    await stack.tokens.sign("action", claims, Date.now() + DAY),
  ];

  for (const token of tokens)
    expect(await stack.post(`/l/${token}`)).toMatchObject(refusal(403, "This link is not valid"));
  for (const path of ["a", "d"]) expect((await stack.open(stack.review.replace("/l/", `/${path}/`))).status).toBe(403);
  stack.expectNoChange();
});

test("an expired link says so", async () => {
  const stack = await alerted();
  stack.skip(7 * DAY + MINUTE);
  for (const page of [await stack.open(stack.review), await stack.post(stack.review)])
    expect(page).toMatchObject(refusal(410, "This link has expired"));
  stack.expectNoChange();
});

test("a link grants no other plan, and no other page", async () => {
  const stack = await alerted();
  const { fields } = (await stack.open(stack.review)).forms[0];
  for (const link of [stack.keep, stack.snooze])
    expect(await stack.post(link, fields)).toMatchObject(refusal(403, "does not grant that"));
  for (const path of ["/", "/findings", "/findings.csv", "/trail", "/actions/x", "/batches/x", "/nowhere"])
    expect(await stack.open(path)).toMatchObject(refusal(401, "needs a dashboard link"));
  for (const path of ["/pause", "/batches", "/actions/x/restore"]) expect((await stack.post(path)).status).toBe(401);
  stack.expectNoChange();
});

test("a link is void once its objects are other objects, or in use again", async () => {
  const stack = await alerted();
  const { claim, volume } = stack.made[0];
  claim.metadata.uid = "a-new-claim";
  volume.spec.claimRef.uid = "a-new-claim";
  stack.cluster.state.load([claim, volume]);
  await stack.add((s) => s.pod("shop/back", ["b"]));
  await stack.audit();
  stack.aws.calls = [];

  expect(await stack.post(stack.review)).toMatchObject(refusal(409, "This finding has changed"));
  expect(await stack.post(stack.findings[1].links.review)).toMatchObject(refusal(410, "This finding is resolved"));
  stack.expectNoChange();
});

test.each([
  ["in the grace period", actionsOn({ gracePeriod: "7d" }), undefined, "An approver can delete it from"],
  ["with actions off", {}, undefined, "is set up only to report"],
  [
    "where there would be no snapshot",
    ACTIONS_ON,
    (s) => s.bound("shop/a", localPath("/a")),
    "There is nothing to approve",
  ],
])("there is no approving a delete %s", async (_, config, arrange, words) => {
  const stack = await alerted(config, arrange);
  expect(await stack.open(stack.review)).toMatchObject(refusal(200, words));
  expect([403, 409]).toContain((await stack.post(stack.review, { kind: "delete" })).status);
  stack.expectNoChange();
});

test("a post from another site changes nothing", async () => {
  const stack = await alerted();
  for (const headers of [{ origin: "https://evil.example" }, { origin: "null" }, { "sec-fetch-site": "cross-site" }])
    expect(await stack.post(stack.review, {}, headers)).toMatchObject(refusal(403, "another site"));
  stack.expectNoChange();
});

test("the signing key can be rotated: old links work beside the new key, and end when theirs is dropped", async () => {
  const stack = await alerted();
  const statusUnder = async (keys) => {
    stack.aws.secrets.set("pv-auditor/signing-key", keys);
    stack.skip(2 * MINUTE);
    return (await stack.open(stack.review)).status;
  };
  const old = stack.aws.secrets.get("pv-auditor/signing-key");
  const fresh = "n".repeat(40);
  expect(await statusUnder(`${fresh} ${old}`)).toBe(200);
  expect(await statusUnder(fresh)).toBe(403);
  expect(await statusUnder("short")).toBe(500);
});

test("an action's link restores once", async () => {
  const stack = await alerted();
  const running = await stack.approve(stack.review);
  await stack.act();
  const done = await running.reload();
  await done.submit("Approve: restore");
  await stack.act();

  expect((await done.reload()).forms).toEqual([]);
  expect((await done.submit("Approve: restore", { once: "again" })).status).toBe(409);
});

test("with actions off, a leak's link gives a whole command, and that command works", async () => {
  const stack = await alerted({});
  const [, command] = (await stack.open(stack.review)).html.match(/<code>pv-auditor (fix .*?)<\/code>/);

  expect(command).toBe(`fix ${stack.made[0].name} --action delete --context prod --region us-east-1`);
  expect(await stack.shell().cli([...command.split(" "), "--yes"])).toMatchObject({ status: 0 });
  expect(stack.made.map(({ id }) => stack.ec2.volumes.has(id))).toEqual([false, true]);
});

test("a link that was sent while actions were off says so once they are on", async () => {
  const stack = await alerted({});
  await stack.sandbox.configure(ACTIONS_ON);

  expect(await stack.open(stack.review)).toMatchObject(refusal(200, "It was sent while actions were turned off"));
});

test("a link that expires during the hold still leads to Cancel, and to nothing once the action has ended", async () => {
  const stack = await alerted(actionsOn({ hold: "10m" }));
  stack.skip(7 * DAY - MINUTE);
  const holding = await stack.approve(stack.review);
  stack.skip(5 * MINUTE);
  const again = await stack.open((await stack.open(stack.review)).href("See what it did[^<]*"));

  expect((await holding.reload()).forms).toMatchObject([{ label: "Cancel" }]);
  expect(again.forms).toMatchObject([{ label: "Cancel" }]);
  expect((await holding.submit("Cancel")).text).toContain("Nothing was changed");
  for (const page of [await stack.open(stack.review), await stack.post(stack.keep), await stack.post(stack.snooze)])
    expect(page).toMatchObject(refusal(410, "This link has expired"));
});

test("a cancel that comes after the end is told so", async () => {
  const stack = await alerted();
  const holding = await stack.approve(stack.review);
  await stack.act();

  expect((await holding.submit("Cancel")).text).toMatch(/Your cancel came too late.*holds the data/);
});

test("a link restores under another name, but never into another namespace", async () => {
  const stack = await alerted();
  const holding = await stack.approve(stack.review);
  await stack.act();
  const done = await holding.reload();

  const refused = await done.submit("Approve: restore", { name: "other/copy" });
  expect(refused.status).toBe(400);
  expect(refused.href("Back to the page")).toEqual(new URL(done.url).pathname);
  await done.submit("Approve: restore", { name: "copy", as: "other/copy" });
  await stack.act();
  expect(["shop/copy", "other/copy"].map((path) => stack.cluster.state.claim(path)?.status.phase)).toEqual([
    "Bound",
    undefined,
  ]);
  expect((await done.submit("Approve: restore", { name: "copy" })).text).toContain("Restore shop/copy");
});

test("a double click on Snooze snoozes once", async () => {
  const stack = await alerted();
  const page = await stack.open(stack.snooze);

  expect((await Promise.all([page.submit("Snooze"), page.submit("Snooze")])).map(({ status }) => status)).toEqual([
    200, 200,
  ]);
  expect((await (await stack.signIn()).open("/trail")).text.match(/Snoozed/g)).toHaveLength(1);
});

test("errors name their own cause", async () => {
  const stack = await alerted();
  const dashboard = `/d/${await stack.tokens.sign("dashboard", { name: "a", approver: true }, Date.now() + MINUTE)}`;
  await stack.open(dashboard);
  expect((await stack.open("/findings/?verdict=leak")).url).toMatch(/\/findings\?verdict=leak$/);
  expect((await stack.browser().open(`${stack.review}/`)).url).toBe(stack.review);

  stack.skip(2 * MINUTE);
  expect(await stack.open(dashboard)).toMatchObject(refusal(410, "This dashboard link has expired"));
  expect(await stack.open("/")).toMatchObject(refusal(401, "Your dashboard link has expired"));
  expect((await stack.post("/auth/sign-out", {}, { origin: "null" })).text).toContain("You are signed out");
});

test("restoring and cancelling again and again does not renew a link's right to restore", async () => {
  const stack = await alerted();
  const holding = await stack.approve(stack.review);
  await stack.act();
  stack.skip(6 * DAY);
  const cancelled = await (await (await holding.reload()).submit("Approve: restore")).submit("Cancel");
  const source = await stack.open(cancelled.href("Back to the original action"));
  stack.skip(2 * DAY);

  expect((await source.submit("Approve: restore")).status).toBe(410);
  expect((await stack.open((await cancelled.reload()).href("Back to the original action"))).forms).toEqual([]);
});

test("no command is offered for a disk that only the deployment's memory shows to be a leak", async () => {
  const stack = await alerted({}, (s) => s.released("shop/a"));
  stack.ec2.volumes.get(stack.made.id).Tags = [];
  stack.cluster.state.remove(stack.made.volume);
  await stack.audit();

  expect((await stack.open(stack.snooze)).text).toMatch(/^(?!.*pv-auditor fix).*does not find this disk/);
});
