import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { allDeadEnds } from "../support/dead-ends.ts";
import { dumpOf, newScene } from "../support/judge.ts";
import { workspace } from "../support/run.ts";
import { actionsOn, stackWith } from "../support/stack.ts";
import { everyState } from "../support/states.ts";
import { faultsOf, launch } from "./support/browser.ts";
import { answerAs, CLIENT_SECRET, startProvider } from "./support/provider.ts";

const ACCOUNTS = {
  approver: { email: "approver@example.com", email_verified: true, groups: ["platform"] },
  oncall: { email: "OnCall@example.com", email_verified: true },
  viewer: { email: "viewer@example.com", email_verified: true, groups: ["engineering"] },
  unverified: { email: "oncall@example.com", email_verified: false },
};

let browser;
beforeAll(async () => {
  browser = await launch();
});
afterAll(() => browser.close());

async function withSignIn() {
  const stack = await stackWith((s) => [
    s.bound("shop/ledger", { gib: 500 }),
    s.orphan("ci/a", { tags: { KubernetesCluster: `<img src=x onerror="document.title='run'">${"long".repeat(50)}` } }),
    s.released("ci/b"),
    s.mounted("shop/risky", { policy: "Recycle" }),
  ]);
  const { issuer } = await startProvider(`${stack.sandbox.web.url}/auth/callback`, ACCOUNTS);
  stack.aws.secrets.set("/oidc", CLIENT_SECRET);
  const people = {
    viewers: { groups: ["engineering"] },
    approvers: { groups: ["platform"], emails: ["oncall@example.com"] },
  };
  await stack.sandbox.configure({
    access: { mode: "oidc", issuer, clientId: "pv-auditor", clientSecret: "ssm:/oidc", ...people },
    actions: { enabled: true, gracePeriod: 0, hold: 0 },
  });
  await stack.audit();
  stack.skip(7 * 86_400_000);
  const [alert] = await stack.audit();

  async function visit(url, account) {
    const context = await browser.newContext({ baseURL: stack.sandbox.web.url });
    onTestFinished(() => context.close());
    const page = await context.newPage();
    await page.goto(url);
    await answerAs(page, account);
    return page;
  }
  return { ...stack, alert, visit, review: alert.findings.find(({ claim }) => claim === "shop/ledger").links.review };
}

const press = (page, name) => page.getByRole("button", { name }).click();
const expectSound = async (page) => expect(await faultsOf(page), page.url()).toEqual([]);

test("alert → sign-in → approve by keyboard → live progress → restore, with the approver in the trail", async () => {
  const stack = await withSignIn();
  const page = await stack.visit(stack.review, "approver");
  expect(await page.locator("h1").innerText()).toBe("shop/ledger");
  await expectSound(page);

  while (!(await page.evaluate("document.activeElement.textContent")).startsWith("Approve: snapshot"))
    await page.keyboard.press("Tab");
  await page.keyboard.press("Enter");
  await page.getByText("Nothing has been changed yet").waitFor();
  await expectSound(page);
  await stack.act();
  await page.getByText("holds the data.", { exact: false }).first().waitFor();
  expect(stack.ec2.volumes.has(stack.made[0].id)).toBe(false);
  await expectSound(page);

  await press(page, "Approve: restore");
  await page.getByRole("heading", { name: "Restore shop/ledger" }).waitFor();
  await stack.act();
  await page.locator(".notice", { hasText: "PVC shop/ledger is Bound" }).waitFor();
  await page.getByRole("link", { name: "Trail" }).click();
  await page.getByText("approver@example.com ·").nth(1).waitFor();
  await expectSound(page);
});

test("a batch from a filter, approved by address", async () => {
  const stack = await withSignIn();
  const page = await stack.visit(stack.alert.link, "oncall");
  await expectSound(page);
  await page.getByRole("link", { name: "ci", exact: true }).click();
  await page.getByText("<img src=x").waitFor();
  await expectSound(page);

  await press(page, "Review batch");
  await page.getByRole("heading", { name: "Delete 2 items" }).waitFor();
  await expectSound(page);
  await press(page, "Approve: snapshot and delete the ticked items");
  await page.getByRole("button", { name: "Cancel the rest" }).waitFor();
  await stack.act();
  await page.getByText("2 done.").waitFor();
  await expectSound(page);
  expect(stack.ec2.snapshots.size).toBe(2);
  expect(stack.ec2.volumes.has(stack.made[0].id)).toBe(true);
});

test("a viewer is refused, and so are a bare link and an unverified address", async () => {
  const stack = await withSignIn();
  const approverFields = await (await stack.visit(stack.review, "approver")).evaluate(
    "Object.fromEntries(new FormData(document.querySelector('#delete form')))",
  );
  const viewer = await stack.visit(stack.review, "viewer");
  await viewer.getByText("only an approver can act").waitFor();
  expect(await viewer.getByRole("button", { name: /Approve|Snooze/ }).count()).toBe(0);

  const formKey = await viewer.locator("[name=formKey]").inputValue();
  const refused = await viewer.request.post(viewer.url(), { form: { ...approverFields, formKey } });
  expect(refused.status()).toBe(403);
  expect(await refused.text()).toContain("Only an approver");
  expect((await fetch(stack.review, { method: "POST" })).status).toBe(403);
  const stranger = await stack.visit("/auth/sign-in?next=//127.0.0.1:1/", "unverified");
  expect(await stranger.locator("h1").innerText()).toBe("You have no access");
  expect(stranger.url()).toEqual(`${stack.sandbox.web.url}/`);
  await expectSound(stranger);
  expect(await stack.act()).toEqual([]);
  expect(stack.changes()).toEqual([]);
});

async function withDashboardLink(stack) {
  const context = await browser.newContext({ baseURL: stack.sandbox.web.url });
  onTestFinished(() => context.close());
  const page = await context.newPage();
  const grant = { name: "a tester", approver: true };
  await page.goto(`/d/${await stack.tokens.sign("dashboard", grant, Date.now() + 3_600_000)}`);
  return page;
}

test("a double click gives the action, whose page says when it can no longer be refreshed", async () => {
  const stack = await stackWith((s) => s.bound("shop/a"), actionsOn({ hold: "3h" }));
  await stack.audit();
  const page = await withDashboardLink(stack);
  await page.getByRole("link", { name: "shop/a", exact: true }).click();
  await page.getByRole("button", { name: "Approve: snapshot" }).dblclick();
  const [current, stale] = ["Nothing has been changed yet", "can no longer be refreshed"].map((it) =>
    page.getByText(it),
  );
  await current.waitFor();

  stack.sandbox.web.intercept = () => "reset";
  await stale.waitFor();
  expect(await current.isVisible()).toBe(false);
  await expectSound(page);
  stack.sandbox.web.intercept = undefined;
  await current.waitFor();
  stack.skip(2 * 3_600_000);
  await stale.waitFor();
  await page.getByRole("link", { name: "Load it again" }).click();
  await page.getByRole("heading", { name: "Your dashboard link has expired" }).waitFor();
  expect(await stack.store.actions.due(Number.MAX_SAFE_INTEGER)).toHaveLength(1);
});

test("after Back, the form shows the filter that is applied; and a six-figure total fits a phone", async () => {
  const stack = await stackWith((s) => [s.bound("shop/a", { gib: 4e6 }), s.bound("ci/b")], actionsOn({}));
  await stack.audit();
  const page = await withDashboardLink(stack);
  await page.setViewportSize({ width: 375, height: 800 });
  const figure = page.getByText("$320,008.00").first();
  expect(await figure.evaluate((it) => [it.scrollWidth <= it.clientWidth, it.clientHeight < 40])).toEqual([true, true]);

  await page.goto("/findings");
  await page.getByLabel("Search").fill("ci/b");
  await page.getByLabel("Verdict").selectOption("leak");
  await press(page, "Filter");
  await page.getByRole("heading", { name: /^1 finding/ }).waitFor();
  await page.goBack();
  await page.getByRole("heading", { name: /^2 findings/ }).waitFor();
  expect(await page.getByLabel("Search").inputValue()).toBe("");
  expect(await page.getByLabel("Verdict").inputValue()).toBe("");
});

test("every kind of action, batch and link page is sound, on a desktop and a phone", async () => {
  const stack = await everyState();
  const page = await withDashboardLink(stack);
  const kinds = Object.entries(stack.paths).filter(([name]) =>
    /^(action|restore|batch) |^review shop\/(open|local|idle|young|holding|done)$/.test(name),
  );

  for (const [name, path] of [...kinds, ["trail", "/trail?search=batch"], ["findings", "/findings"]]) {
    await page.goto(path);
    expect(await faultsOf(page), name).toEqual([]);
  }
});

test("a question, an override and a batch of overrides are sound, and work with their tick boxes", async () => {
  const stack = await stackWith(allDeadEnds, actionsOn({}));
  const [{ links }] = (await stack.audit()).flatMap(({ questions = [] }) => questions);
  const page = await withDashboardLink(stack);
  await page.goto("/findings");
  await page.getByRole("link", { name: "paused/data-db-0", exact: true }).click();
  for (const address of [page.url(), "/", links.keep, links.delete]) {
    await page.goto(address);
    await expectSound(page);
  }

  await page.goto("/findings");
  await page.locator("select[name=kind]").selectOption("override");
  await press(page, "Review batch");
  await page.getByRole("checkbox", { name: /batch\/scratch/ }).uncheck();
  await expectSound(page);
  await page.locator("input[name=reason]").fill("the teams are gone");
  await press(page, /^Approve/);
  await page.getByRole("button", { name: "Cancel the rest" }).waitFor();
  await stack.act();
  expect(stack.made.filter(({ id }) => stack.ec2.volumes.has(id)).map(({ path }) => path)).toEqual(["batch/scratch"]);
});

test("the HTML report is sound too", async () => {
  const scene = newScene();
  scene.mounted("shop/risky", { policy: "Recycle" });
  scene.released("shop/a");
  const { cli, write } = workspace();
  const page = await browser.newPage();
  await page.setContent(
    (await cli(["audit", "--cluster-file", write("prod.json", dumpOf(scene)), "--format", "html"])).stdout,
  );
  await page.getByText("Evidence and remedy").first().click();

  expect(await faultsOf(page)).toEqual([]);
});
