import { expect, test } from "vitest";
import { digestOf } from "../../shared/actions/plan.ts";
import { finishedJob } from "../support/dead-ends.ts";
import { actionsOn, stackWith } from "../support/stack.ts";

const OIDC = { mode: "oidc", issuer: "https://login.invalid", clientId: "a", clientSecret: "ssm:/a" };
const routeFor = (name) => ({
  name,
  match: { namespaces: [name] },
  slack: "ssm:/pv-auditor/slack",
  approvers: { groups: [name] },
});

async function teams(make = (s, claim) => s.bound(claim)) {
  const stack = await stackWith((s) => ["shop/a", "shop/b", "bank/c", "other/d"].map((claim) => make(s, claim)), {
    ...actionsOn({ hold: "10m" }),
    access: { ...OIDC, approvers: { groups: ["platform"] } },
    alerts: { routes: [routeFor("shop"), routeFor("bank")] },
  });
  await stack.audit();
  async function signIn(group) {
    const session = {
      name: group,
      jti: `key-${group}`,
      groups: [group],
      provider: digestOf(OIDC.issuer, OIDC.clientId, "groups"),
    };
    const { open } = stack.browser({ session: await stack.tokens.sign("session", session, Date.now() + 1e10) });
    return {
      open,
      finding: async (claim) => open((await open("/findings")).href(claim)),
      /** Sends a form that somebody else was shown. */
      post: ({ action, fields }) =>
        open(action, { method: "POST", body: new URLSearchParams({ ...fields, formKey: session.jti }) }),
    };
  }
  return { stack, shop: await signIn("shop"), platform: await signIn("platform") };
}

const ownForms = (page) => page.forms.filter(({ label }) => label !== "Sign out");

test("a route's approver can approve, cancel and restore its findings", async () => {
  const { stack, shop } = await teams();
  const cancelled = await (await (await shop.finding("shop/a")).submit("Approve: snapshot")).submit("Cancel");
  const action = await (await shop.finding("shop/b")).submit("Approve: snapshot");
  stack.skip(601_000);
  await stack.act();
  expect((await (await action.reload()).submit("Approve: restore", { as: "bank/data-db-1" })).status).toBe(403);
  const restore = await (await action.reload()).submit("Approve: restore", { as: "shop/copy" });

  expect(cancelled.text).toContain("cancelled by shop");
  expect(restore.status).toBe(200);
  expect(restore.text).toContain("Approver for shop: shop");
});

test.each(["bank/c", "other/d"])(
  "a route's approver is shown no form for %s, and none of them works",
  async (claim) => {
    const { stack, shop, platform } = await teams();
    const refusesAllOf = async (page) => {
      expect(ownForms(page).length).toBeGreaterThan(0);
      expect(ownForms(await shop.open(page.url))).toEqual([]);
      const writes = stack.tableWrites().length;
      for (const form of ownForms(page)) expect((await shop.post(form)).text).toContain("alerts go to route shop");
      expect(stack.tableWrites()).toHaveLength(writes);
    };

    const finding = await platform.finding(claim);
    await refusesAllOf(finding);
    const action = await finding.submit("Approve: snapshot");
    await refusesAllOf(action);
    stack.skip(601_000);
    await stack.act();
    await refusesAllOf(await action.reload());
    await refusesAllOf(await platform.open("/"));

    const draft = await (await platform.open("/findings")).submit("Review batch", { kind: "delete" });
    await refusesAllOf(draft);
    const batch = await draft.submit(/^Approve/);
    await refusesAllOf(batch);
    stack.skip(601_000);
    await stack.act();
    await refusesAllOf(await batch.reload());
    const { id } = (await stack.store.actions.inBatch(batch.url.split("/").at(-1))).find(
      ({ plan }) => !plan.title.startsWith("shop/"),
    );
    await refusesAllOf(await platform.open(`/actions/${id}`));
  },
);

test("a route's approver's batch has only that route's findings", async () => {
  const { stack, shop } = await teams();
  const draft = await (await shop.open("/findings")).submit("Review batch", { kind: "delete" });
  expect(draft.text).toContain("2 whose alerts go to a route (a team) for which you are not an approver");

  const batch = await draft.submit(/^Approve/);
  stack.skip(601_000);
  await stack.act();
  expect(["shop/a", "shop/b", "bank/c", "other/d"].filter((claim) => stack.cluster.state.claim(claim))).toEqual([
    "bank/c",
    "other/d",
  ]);
  const item = await shop.open(`/actions/${batch.url.split("/").at(-1)}-00000`);
  expect((await (await item.submit("Approve: restore")).submit("Cancel")).text).toContain("cancelled by shop");
  expect((await (await (await batch.reload()).submit("Review a restore")).submit(/^Approve/)).status).toBe(200);
});

test("a route's approver may override, and answer questions about, only that route's findings", async () => {
  const { stack, shop, platform } = await teams((s, claim) => [
    finishedJob(s, `${claim}-run`, claim.split("/")[1]),
    s.bound(claim),
  ]);
  const linkIn = (claim) => {
    const blocks = stack.slack.received.flatMap((message) => message.blocks);
    const from = blocks.findIndex((block) => block.type !== "header" && JSON.stringify(block).includes(`${claim} in`));
    return JSON.stringify(blocks.slice(from)).match(/(http:[^"|]*\/q\/[\w.-]+).*?(http:[^"|]*\/q\/[\w.-]+)/)[2];
  };
  const reason = { reason: "not needed" };
  const writes = stack.tableWrites().length;
  for (const page of [await platform.finding("bank/c"), await platform.open(linkIn("bank/c"))]) {
    const form = page.forms.find(({ label }) => label.startsWith("Approve: delete"));
    expect(ownForms(await shop.open(page.url))).toEqual([]);
    expect((await shop.post({ ...form, fields: { ...form.fields, ...reason } })).status).toBe(403);
  }
  expect((await fetch(linkIn("bank/c"), { method: "POST" })).status).toBe(403);
  expect(stack.tableWrites()).toHaveLength(writes);

  expect((await (await shop.open(linkIn("shop/a"))).submit("Approve: delete", reason)).status).toBe(200);
  await stack.act();
  const draft = await (await shop.open("/findings")).submit("Review batch", { kind: "override" });
  await draft.submit(/^Approve/, reason);
  stack.skip(601_000);
  await stack.act();
  expect(["shop/a", "shop/b", "bank/c", "other/d"].filter((claim) => stack.cluster.state.claim(claim))).toEqual([
    "bank/c",
    "other/d",
  ]);
});

test.each([
  [
    ["203.0.113.0/24", "2001:db8::/32"],
    [403, 403],
  ],
  [
    ["203.0.113.0/24", "127.0.0.0/8"],
    [401, 404],
  ],
])(
  "with allowedNetworks %j, a page and the webhook answer %j, whatever a header claims",
  async (allowedNetworks, statuses) => {
    const { sandbox } = await stackWith(() => {}, { stack: { api: { allowedNetworks } } });
    const headers = { "x-forwarded-for": "203.0.113.7" };
    const answers = [
      await fetch(sandbox.web.url, { headers }),
      await fetch(`${sandbox.web.url}/events`, { method: "POST", headers }),
    ];

    expect(answers.map(({ status }) => status)).toEqual(statuses);
  },
);

test("once there is a domain, a link to the gateway's own address leads there", async () => {
  const domain = { name: "storage.example.com", certificate: "arn:aws:acm:us-east-1:123456789012:certificate/a" };
  const { sandbox } = await stackWith(() => {}, { stack: { api: { domain } } });
  process.env.WEB_URL = `https://${domain.name}`;
  const { headers } = await fetch(`${sandbox.web.url}/l/token?a=b`, { redirect: "manual" });

  expect(headers.get("location")).toBe("https://storage.example.com/l/token?a=b");
});
