import { expect, test } from "vitest";
import { localPath } from "../../sandbox/scene.ts";
import { failure } from "../../sandbox/stand-ins/kubernetes.ts";
import { DAY } from "../../shared/util/time.ts";
import { ACTIONS_ON, stackWith } from "../support/stack.ts";

async function signedIn(arrange, approver = true) {
  const stack = await stackWith(arrange, ACTIONS_ON);
  await stack.audit();
  stack.aws.calls = [];
  return { ...stack, open: (await stack.signIn(approver)).open };
}

const titlesOn = ({ html }) => [...html.matchAll(/class="name" href="[^"]*">(.*?)</g)].map(([, title]) => title);

test("findings page, filter, search and export, and a page reads only its own rows", async () => {
  const stack = await signedIn((s) => {
    for (let gib = 1; gib <= 120; gib++) s.bound(`${gib % 2 ? "odd" : "even"}/claim-${gib}`, { gib });
    s.mounted("odd/risky", { policy: "Recycle" });
  });
  let rowsRead = 0;
  stack.aws.intercept = async (call, proceed) => {
    const reply = await proceed();
    if (call.action === "Query") rowsRead += JSON.parse(reply.body).ScannedCount;
    return reply;
  };

  expect((await stack.open("/")).text).toMatch(/\$580\.80 120 leaks.*Data at risk 1 /);
  expect(rowsRead).toBeLessThan(10);
  const pages = [await stack.open("/findings")];
  expect(rowsRead).toBeLessThan(65);
  while (pages.at(-1).href("Next page")) pages.push(await stack.open(pages.at(-1).href("Next page")));
  const titles = pages.flatMap(titlesOn);
  expect(titlesOn(await stack.open(pages[2].href("Previous page")))).toEqual(titlesOn(pages[1]));
  const backAtFirst = await stack.open(pages[1].href("Previous page"));
  expect(titlesOn(backAtFirst)).toEqual(titlesOn(pages[0]));
  expect(backAtFirst.href("Previous page")).toBe("");
  expect(pages[2].text).toContain("121 findings · unused storage $580.80 a month");
  expect((await stack.open("/findings?namespace=EVEN")).text).toContain("60 findings · unused storage $292.80 a month");
  expect(pages).toHaveLength(3);
  expect(new Set(titles).size).toBe(121);
  expect(titles.slice(0, 2)).toEqual(["odd/risky", "even/claim-120"]);

  expect(titlesOn(await stack.open("/findings?search=CLAIM-11+odd&verdict=leak"))).toEqual(
    [119, 117, 115, 113, 111, 11].map((gib) => `odd/claim-${gib}`),
  );
  expect(titlesOn(await stack.open("/findings?namespace=od"))).toEqual([]);
  expect(titlesOn(await stack.open("/findings?after=nonsense"))).toHaveLength(50);
  expect((await stack.open("/findings.csv?namespace=even")).html.trim().split("\n")).toHaveLength(61);
});

test("a finding shows its chain with the broken link, and each choice that applies", async () => {
  const stack = await signedIn((s) => [s.released("shop/ledger"), s.released("shop/local", localPath("/a"))]);
  const list = await stack.open("/findings");
  const [ledger, local] = await Promise.all(["shop/ledger", "shop/local"].map((title) => stack.open(list.href(title))));

  expect(ledger.text).toMatch(/Cost so far \$15\.\d\d .*PVC shop\/ledger deleted The link is missing here PV/);
  expect(ledger.forms.map(({ label }) => label)).toEqual([
    "Sign out",
    "Approve: snapshot and delete",
    "Approve: keep",
    "Approve: rebind",
    "Snooze",
  ]);
  expect(local.text).toContain("set actions.quarantine");
  expect((await local.submit("Approve: keep", { kind: "delete" })).status).toBe(409);
});

test("a viewer sees everything, and can change nothing", async () => {
  const stack = await signedIn((s) => s.bound("shop/a"), false);
  const page = await stack.open((await stack.open("/findings")).href("shop/a"));
  expect(page.forms.map(({ label }) => label)).toEqual(["Sign out"]);

  const body = new URLSearchParams({ ...page.forms[0].fields, kind: "snooze", paused: "true" });
  for (const path of [
    page.url,
    "/pause",
    "/batches",
    ...["cancel", "restore"].flatMap((verb) => [`/actions/x/${verb}`, `/batches/x/${verb}`]),
    "/batches/x/approve",
  ])
    expect(await stack.open(path, { method: "POST", body })).toMatchObject({
      status: 403,
      text: expect.stringContaining("Only an approver"),
    });
  expect(stack.tableWrites()).toEqual([]);
});

test("a form works only with its session's key and its own plan, and only once", async () => {
  const stack = await signedIn((s) => [s.bound("shop/a"), s.bound("shop/b")]);
  const list = await stack.open("/findings");
  const [a, b] = await Promise.all(["shop/a", "shop/b"].map((title) => stack.open(list.href(title))));

  expect((await a.submit(/delete/, { formKey: "guessed" })).status).toBe(403);
  expect((await a.submit(/delete/, { plan: b.forms[1].fields.plan })).status).toBe(409);
  expect(stack.tableWrites()).toEqual([]);
  const cancelled = await (await a.submit(/delete/)).submit("Cancel");
  expect(await a.submit(/delete/)).toMatchObject({ url: cancelled.url, text: expect.stringContaining("Cancelled") });
  expect(await stack.act()).toMatchObject([{ action: { state: "cancelled" } }]);
  expect(stack.changes()).toMatchObject([]);
});

test("markup in a tag stays text on every page", async () => {
  const markup = '"><img src=x onerror=alert(1)>';
  const stack = await signedIn((s) =>
    s.orphan("a/b", { tags: { "kubernetes.io/created-for/pvc/namespace": markup, KubernetesCluster: markup } }),
  );
  const list = await stack.open(`/findings?namespace=${encodeURIComponent(markup)}`);

  for (const page of [
    await stack.open("/"),
    list,
    await stack.open(list.href(stack.made.VolumeId)),
    await list.submit("Review batch", { kind: "delete" }),
  ]) {
    expect(page.text).toContain(markup);
    expect(page.html).not.toContain("<img src=x");
  }
});

test("a search finds whatever a row shows, and filters find the snoozed and those of no cluster", async () => {
  const stack = await signedIn((s) => [
    s.bound("shop/a", { claim: { labels: { "operator.prometheus.io/name": "Kube-Stack" } } }),
    s.orphan("ci/cache", { tags: { KubernetesCluster: "Retired-East" } }),
    s.bound("shop/b"),
  ]);
  const orphan = stack.made[1].VolumeId;
  await (await stack.open((await stack.open("/findings")).href("shop/b"))).submit("Snooze");
  const found = async (query) => titlesOn(await stack.open(`/findings?${query}`)).sort();

  for (const [query, titles] of [
    ["search=kube-stack", ["shop/a"]],
    ["search=retired-east", [orphan]],
    ["search=ci/cache", [orphan]],
    ["cluster=prod", ["shop/a", "shop/b"]],
    ["cluster=PROD", []],
    ["cluster=(none)", [orphan]],
    ["snoozed=yes", ["shop/b"]],
    ["snoozed=no&cluster=prod", ["shop/a"]],
  ])
    expect(await found(query), query).toEqual(titles);
  expect((await stack.open("/findings")).text).toMatch(/shop\/b Snoozed until \d{4}/);
  expect(titlesOn(await stack.open((await stack.open("/")).href("No cluster")))).toEqual([orphan]);
});

test("the overview does not pass off what was not read, or has no price, as a clean-up", async () => {
  const stack = await stackWith((s) => [s.bound("shop/a"), s.released("shop/local", localPath("/a"))]);
  const { open } = await stack.signIn();
  for (const path of ["/", "/findings"]) expect((await open(path)).text).toMatch(/^(?!.*\$).*No audit has finished/);

  await stack.audit();
  expect((await open("/")).text).toContain("Leaked storage a month $8.00 2 leaks, 1 with no price");
  stack.skip(DAY);
  stack.cluster.intercept = () => failure(401, "Unauthorized");
  await stack.audit();
  const unread = await open("/");
  expect(unread.text).toMatch(
    /2 findings could not be judged, at \$8\.00 a month.*at least \$0\.00 0 leaks, and \$8\.00/,
  );
  expect(unread.text).toContain("Blue marks 1 day on which not everything was read");
  expect(unread.html).toContain('class="line unsure"');

  stack.cluster.intercept = undefined;
  await stack.add((s) => s.pod("shop/app", ["a"]));
  stack.skip(DAY);
  await stack.audit();
  expect((await open("/")).text).toMatch(/Leaked storage a month No price 1 leak.*Blue marks 1 day/);
});
