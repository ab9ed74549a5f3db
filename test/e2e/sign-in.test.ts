import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { stackWith } from "../support/stack.ts";
import { faultsOf, launch } from "./support/browser.ts";
import { answerAs, CLIENT_SECRET, startProvider } from "./support/provider.ts";

const email = "oncall@example.com";
const BY_ADDRESS = { approvers: { emails: [email], groups: ["platform"] } };
const GOOGLE = { clientId: "1-a.apps.googleusercontent.com", refusesBasic: true };

let browser;
beforeAll(async () => {
  browser = await launch();
});
afterAll(() => browser.close());

async function deployed(accounts, settings = BY_ADDRESS, quirks = {}) {
  const stack = await stackWith((s) => [s.bound("shop/a", { gib: 200 }), s.bound("shop/b")]);
  const { sandbox } = stack;
  const provider = await startProvider(`${sandbox.web.url}/auth/callback`, accounts, quirks);
  stack.aws.secrets.set("/oidc", CLIENT_SECRET);
  const { clientId = "pv-auditor" } = quirks;
  const configure = (more = {}, rest = {}) =>
    sandbox.configure({
      ...rest,
      access: { mode: "oidc", issuer: provider.issuer, clientId, clientSecret: "ssm:/oidc", ...settings, ...more },
      actions: { enabled: true, gracePeriod: 0, hold: "10m" },
    });
  await configure();
  const [{ findings }] = await stack.audit();
  const context = await browser.newContext({ baseURL: sandbox.web.url, viewport: { width: 375, height: 600 } });
  onTestFinished(() => context.close());
  const open = async (url, account = undefined) => {
    const page = await context.newPage();
    await page.goto(url);
    if (account) await answerAs(page, account);
    return page;
  };
  return { ...stack, provider, configure, context, open, links: findings.map(({ links }) => links) };
}

const ONCALL = { oncall: { email, email_verified: true } };
const titleOf = (page) => page.locator("h1").innerText();
const follow = (page, name) => page.getByRole("link", { name, exact: true }).click();
const approve = (page) => page.getByRole("button", { name: "Approve: snapshot" });

test.each([
  ["Google", { email, email_verified: true }, BY_ADDRESS, GOOGLE],
  ["Google, by domain", { hd: "example.com" }, { groupsClaim: "hd", approvers: { groups: ["example.com"] } }, GOOGLE],
  [
    "a provider that wants the secret posted",
    ONCALL.oncall,
    { ...BY_ADDRESS, clientAuth: "client_secret_post" },
    { refusesBasic: true },
  ],
  ["Okta", { email, id_token: { groups: ["Everyone"] }, userinfo: { email_verified: true } }, BY_ADDRESS, {}],
  ["Entra ID", { email, id_token: { xms_edov: true } }, BY_ADDRESS, {}],
  [
    "Entra ID, by app role",
    { id_token: { hasgroups: true, roles: ["platform"] } },
    { ...BY_ADDRESS, groupsClaim: "roles" },
    {},
  ],
])("an approver signs in with %s, and lands at the top of the finding", async (_, account, settings, quirks) => {
  const stack = await deployed({ account }, settings, quirks);
  const page = await stack.open(stack.links[0].review, "account");

  expect(await titleOf(page)).toBe("shop/a");
  expect(await approve(page).count()).toBe(1);
  expect(await page.evaluate("scrollY")).toBe(0);
});

test("someone who approves only for a route signs in by its group, and may approve only there", async () => {
  const stack = await deployed({ team: { groups: ["shop"] } });
  const routes = [
    {
      name: "shop",
      match: { tags: { "kubernetes.io/created-for/pvc/name": "a" } },
      slack: "ssm:/pv-auditor/slack",
      approvers: { groups: ["shop"] },
    },
  ];
  await stack.configure({}, { alerts: { routes } });
  await stack.audit();
  const own = await stack.open(stack.links[0].review, "team");
  const other = await stack.open(stack.links[1].review);

  expect(await approve(own).count()).toBe(1);
  expect(await approve(other).count()).toBe(0);
  expect(await other.locator("main").innerText()).toContain("whose alerts go to your team");
});

test.each([
  [{ email }, "did not mark it as verified"],
  [{ email, id_token: { xms_edov: false } }, "did not mark it as verified"],
  [{ id_token: { email }, userinfo: { email: "other@example.com", email_verified: true } }, "other@example.com is"],
  [{ id_token: { hasgroups: true } }, "too many groups"],
  [{ email: "other@example.com", email_verified: true }, "sent no groups"],
])("%j has no access, and is told why", async (account, why) => {
  const stack = await deployed({ account });
  const page = await stack.open(stack.links[0].review, "account");

  expect(await page.locator("main").innerText()).toMatch(new RegExp(`You have no access.*${why}`, "s"));
});

test("no access ends once the group is added, or by signing in as another, and returns to the finding", async () => {
  const accounts = { ...ONCALL, newcomer: { groups: ["sales"] } };
  const stack = await deployed(accounts);
  const page = await stack.open(stack.links[0].review, "newcomer");
  expect(await faultsOf(page)).toEqual([]);
  accounts.newcomer.groups.push("platform");
  await follow(page, "Sign in again");
  await approve(page).waitFor();

  await stack.configure({ approvers: { emails: [email] } });
  await page.reload();
  await follow(page, "Sign in as someone else");
  await answerAs(page, "oncall");
  expect(await titleOf(page)).toBe("shop/a");
});

test.each([
  ["login", {}],
  ["select_account", GOOGLE],
])("after signing out, Back asks who is there, with prompt=%s", async (prompt, quirks) => {
  const stack = await deployed(ONCALL, BY_ADDRESS, quirks);
  const page = await stack.open(stack.links[0].review, "oncall");
  const otherTab = await stack.open(stack.links[1].review);
  await page.getByRole("button", { name: "Sign out" }).click();
  await page.getByRole("heading", { name: "You are signed out" }).waitFor();

  await page.goBack();
  await page.locator("input[name=account]").waitFor();
  await approve(otherTab).click();
  await follow(otherTab, "Sign in");
  await answerAs(otherTab, "oncall");
  expect(await titleOf(otherTab)).toBe("shop/b");
  expect(stack.provider.prompts).toEqual([null, prompt, prompt]);
  expect(await stack.store.actions.due(Number.MAX_SAFE_INTEGER)).toEqual([]);
});

test("a sign-in that another tab began before the sign-out must ask too", async () => {
  const stack = await deployed(ONCALL);
  const begun = await stack.context.request.get("/auth/sign-in", { maxRedirects: 0 });
  const page = await stack.open("/", "oncall");
  await page.getByRole("button", { name: "Sign out" }).click();
  await page.getByRole("heading", { name: "You are signed out" }).waitFor();

  for (const address of [begun.headers().location, "/auth/sign-in?ask="]) {
    await page.goto(address);
    expect(await page.locator("input[name=account]").count()).toBe(1);
  }
});

test("several tabs sign in at once, while another polls, and each returns to its own finding", async () => {
  const stack = await deployed(ONCALL);
  const polling = await stack.open(stack.links[0].review, "oncall");
  await approve(polling).click();
  await polling.getByText("Nothing has been changed yet").waitFor();
  await stack.context.clearCookies();

  const tabs = [await stack.open(stack.links[0].keep), await stack.open(stack.links[1].review)];
  await polling.getByText("can no longer be refreshed").waitFor();
  for (const tab of tabs) await answerAs(tab, "oncall");
  expect(await Promise.all(tabs.map(titleOf))).toEqual(["shop/a", "shop/b"]);
  await polling.getByText("Nothing has been changed yet").waitFor();
});

test("a provider that is down or refuses, or a slow sign-in, is named, and trying again returns to the finding", async () => {
  const stack = await deployed(ONCALL);
  stack.provider.isDown = true;
  const page = await stack.open(stack.links[1].review);
  expect(await titleOf(page)).toBe("The sign-in provider is not answering");
  stack.provider.isDown = false;

  await follow(page, "Try again");
  await answerAs(page, "unassigned");
  await page.getByText("The provider denied the sign-in").waitFor();
  await follow(page, "Try again");
  await page.locator("input[name=account]").waitFor();
  await stack.context.clearCookies({ name: /^sign-in/ });
  await answerAs(page, "oncall");
  await page.getByText("more than ten minutes").waitFor();
  await follow(page, "Try again");
  await page.getByRole("heading", { name: "shop/b" }).waitFor();
});

test("changing the issuer or the client ends every session", async () => {
  const stack = await deployed(ONCALL);
  const { request } = await stack.open("/", "oncall");
  const statusWith = async (change) => {
    await stack.configure(change);
    return (await request.get("/findings", { maxRedirects: 0 })).status();
  };

  expect(await statusWith({})).toBe(200);
  expect(await statusWith({ clientId: "another" })).toBe(302);
  expect(await statusWith({ issuer: `${stack.provider.issuer}/another` })).toBe(302);
});

test("doctor checks the issuer and the client, and prints no secret", async () => {
  const stack = await deployed(ONCALL);
  stack.aws.secrets.set("/wrong", "a-wrong-secret");
  const doctorWith = async (change) => {
    await stack.configure(change);
    const { status, stdout } = await stack.shell().cli(["doctor", "--config", stack.sandbox.configFile]);
    expect(stdout).not.toMatch(new RegExp(`${CLIENT_SECRET}|a-wrong-secret`));
    return `${status} ${stdout.replace(/\s+/g, " ")}`;
  };

  expect(await doctorWith({})).toMatch(/^0 .*ok sign-in: .* did not refuse client pv-auditor/);
  expect(await doctorWith({ clientSecret: "ssm:/wrong" })).toMatch(/^1 .*FAIL sign-in: .*invalid_client/);
  expect(await doctorWith({ clientId: "another" })).toMatch(/^1 .*FAIL sign-in: .*invalid_client/);
  expect(await doctorWith({ issuer: `${stack.provider.issuer}/x` })).toMatch(/^1 .*check access.issuer/);
});
