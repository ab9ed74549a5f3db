import { existsSync } from "node:fs";
import { expect, test } from "vitest";
import { kubeconfigFor } from "../../../sandbox/environment.ts";
import { HOME_ACCOUNT } from "../../../sandbox/stand-ins/aws.ts";
import { PROJECT } from "../../../sandbox/stand-ins/google.ts";
import { EAGER, estateWith, linkIn, soon, textOf } from "../../support/serve.ts";
import { browserAt } from "../../support/stack.ts";
import { behindTls } from "../../support/tls.ts";

test.each(["AWS", "Google", "Azure"])(
  "in %s, an approved delete outlives a kill, takes one snapshot, and is restored",
  async (cloud) => {
    const estate = await estateWith((s) => s.released("shop/old"), cloud);
    const { server, store, diskDeletedBy } = estate.cloud;
    const first = await estate.serve(EAGER);
    await soon(estate.told).toHaveLength(1);
    expect(estate.changes()).toEqual([]);
    server.intercept = async (call, proceed) => {
      const answer = await proceed();
      if (diskDeletedBy(call)) await first.stop("SIGKILL");
      return answer;
    };
    const { url } = await (await first.browser.open(linkIn(estate.slack.received[0]))).submit(/^Approve: snapshot/);
    await first.exited;
    server.intercept = undefined;

    const second = await estate.serve(EAGER);
    const action = await second.browser.open(new URL(url).pathname);
    await soon(() => textOf(action)).toContain("Approve: restore");
    expect(store.disks.has(estate.made.id)).toBe(false);
    expect(store.snapshots.size).toBe(1);
    await (await action.reload()).submit("Approve: restore");
    await soon(() => estate.told().join()).toMatch(/Deleted shop\/old.*Restored shop\/old/);
    expect(store.disks.size).toBe(2);
    expect(first.stderr + second.stderr).toEqual(expect.not.stringContaining("secret-path"));
  },
);

test("an approval waits out its hold across a restart, and with actions then off nothing is deleted", async () => {
  const estate = await estateWith((s) => s.released("shop/old"));
  const first = await estate.serve({ ...EAGER, actions: { ...EAGER.actions, hold: "4s" } });
  await soon(estate.told).toHaveLength(1);
  estate.cluster.intercept = () => "hang";
  const { url } = await (await first.browser.open(linkIn(estate.slack.received[0]))).submit(/^Approve: snapshot/);
  await first.stop();
  estate.cluster.intercept = undefined;

  const second = await estate.serve({ ...EAGER, actions: {} });
  await soon(async () => (await second.browser.open(new URL(url).pathname)).text).toMatch(/Stopped.*actions/i);
  expect(estate.changes()).toEqual([]);
});

test("a PVC's removal causes an audit, also while the watch is dropped or its history is lost", async () => {
  const names = ["seen", "dropped", "compacted"];
  const estate = await estateWith((s) =>
    names.map((name) => s.mounted(`shop/${name}`, { policy: "Retain", attachedTo: undefined })),
  );
  const { cluster, scene, made } = estate;
  const served = await estate.serve(EAGER);
  const release = (at) => {
    cluster.state.remove(scene.objects.find(({ metadata }) => metadata.name === `${names[at]}-pod`));
    cluster.state.remove(made[at].claim);
  };
  const leaks = () => served.audits().at(-1)?.totals.leak.count;
  await soon(() => [served.audits().length > 1, cluster.watches.size]).toEqual([true, 2]);

  release(0);
  await soon(leaks).toBe(1);
  for (const watch of cluster.watches) watch.destroy();
  release(1);
  await soon(leaks).toBe(2);
  for (const watch of cluster.watches) watch.destroy();
  release(2);
  cluster.state.compact();
  await soon(leaks).toBe(3);

  const accepts = cluster.calls.filter(({ url }) => url.searchParams.has("watch")).map(({ headers }) => headers.accept);
  expect([...new Set(accepts)]).toEqual(["application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1"]);
});

test("a forbidden watch is said once, and audits go on", async () => {
  const estate = await estateWith((s) => s.released("shop/old"));
  estate.cluster.denied = ["watch persistentvolumes"];
  const served = await estate.serve(EAGER);
  const tries = () =>
    estate.cluster.calls.filter(
      ({ url, collection }) => url.searchParams.has("watch") && collection === "/persistentvolumes",
    );

  await soon(() => tries().length).toBeGreaterThan(3);
  expect(served.logs().filter(({ level }) => level === "WARN")).toMatchObject([
    { cluster: "prod", reason: expect.stringContaining("forbidden") },
  ]);
  await soon(estate.told).toEqual([expect.stringContaining("1 storage leak")]);
});

test("a region is still read after its last node and PV go, and one that is no longer read resolves nothing", async () => {
  const estate = await estateWith((s) => s.orphan("shop/gone"));
  const first = await estate.serve(EAGER);
  await soon(estate.told).toHaveLength(1);
  await first.stop();
  for (const collection of ["/nodes", "/pods", "/persistentvolumes", "/persistentvolumeclaims"])
    estate.cluster.state.all(collection).clear();
  estate.cloud.store.disks.delete(estate.uploads.id);

  for (const [flags, leaks] of [
    [[], 1],
    [["--no-cloud"], 0],
  ]) {
    const served = await estate.serve(EAGER, flags);
    await soon(() => served.audits()[0]?.totals.leak.count).toBe(leaks);
    await served.stop();
  }
  expect(estate.told()).toHaveLength(1);
});

test("from inside a cluster it knows that cluster by its certificate, and another one still withholds an orphan", async () => {
  const estate = await estateWith((s) => s.orphan("shop/gone"));
  const front = await behindTls(estate.cluster);
  const other = await behindTls(estate.cluster);
  const eks = (name, ca) =>
    estate.cloud.server.eks.push({ scope: `${HOME_ACCOUNT}:us-east-1`, name, endpoint: "https://127.0.0.1:1", ca });
  estate.write("ca.crt", front.pem);
  estate.write("token", "the-pod's-token");
  const env = {
    KUBERNETES_SERVICE_HOST: "127.0.0.1",
    KUBERNETES_SERVICE_PORT: String(front.port),
    PV_AUDITOR_SERVICE_ACCOUNT: estate.folder,
  };

  for (const [name, ca, verdict] of [
    ["own", front.ca, "leak"],
    ["other", other.ca, "unknown"],
  ]) {
    eks(name, ca);
    const served = await estate.serve({ ...EAGER, clusters: [{ name: "here", inCluster: true }] }, [], { env });
    await soon(() => served.audits()[0]?.totals[verdict].count).toBe(1);
    await served.stop();
  }
});

test("it audits a project with its own credentials, and refuses to audit one account as another", async () => {
  const estate = await estateWith((s) => s.released("shop/old"), "Google");
  const clusters = [{ name: "prod", kubeconfig: "file:kubeconfig" }];
  const served = await estate.serve({ ...EAGER, projects: [{ id: PROJECT, clusters }] });
  await soon(served.audits).toContainEqual(expect.objectContaining({ scope: `google:${PROJECT}`, gaps: [] }));

  const inAws = await estateWith((s) => s.released("shop/old"));
  const wrong = await inAws.serve({ ...EAGER, accounts: [{ id: "999999999999", regions: ["us-east-1"], clusters }] });
  await soon(() => wrong.audits()[0]?.gaps.join()).toContain(`are for ${HOME_ACCOUNT}`);
});

test("as a service it prints no credential, and link, unsnooze, backup and doctor work beside it", async () => {
  const estate = await estateWith((s) => s.released("shop/old"));
  const { cli, data, cluster } = estate;
  const config = { ...EAGER, clusters: [{ name: "live", kubeconfig: "env:CLUSTER" }] };
  const env = { CLUSTER: kubeconfigFor({ any: cluster }) };
  const served = await estate.serve(config, ["--url", "https://storage.example.com/"], { env });
  await soon(estate.told).toHaveLength(1);
  const link = new URL((await cli(["link", "--data", data, "--viewer"])).stdout);
  const cookie = (await fetch(served.origin + link.pathname, { redirect: "manual" })).headers.get("set-cookie");
  expect(served.link).toBe("https://storage.example.com");
  expect(link.origin).toEqual(served.link);
  expect(cookie).toMatch(/^__Host-session.*Secure/);

  const review = await browserAt(served.origin).open(new URL(linkIn(estate.slack.received[0], "Snooze")).pathname);
  expect((await review.submit(/^Snooze/)).status).toBe(403);
  await review.submit(/^Snooze/, { days: "7" }, { origin: served.link });
  expect(await cli(["unsnooze", "shop/old", "nothing", "--data", data])).toMatchObject({
    status: 1,
    stderr: expect.stringMatching(/shop\/old in live is no longer snoozed.*called nothing/s),
  });

  expect(await cli(["backup", "copy.db", "--data", data])).toMatchObject({ status: 0 });
  expect(await cli(["backup", "copy.db", "--data", data])).toMatchObject({
    status: 2,
    stderr: expect.stringContaining("copy.db exists"),
  });
  expect(await cli(["doctor", "--config", "config.json"], { env })).toMatchObject({
    status: 0,
    stdout: expect.stringMatching(/cluster live.*disks in us-east-1.*Slack/s),
  });
  await served.stop();
  expect(await cli(["link", "--data", data])).toMatchObject({
    status: 2,
    stderr: expect.stringContaining("no pv-auditor serve is running"),
  });

  await estate.inShell("--version && rm -r data && mkdir data && mv copy.db data/pv-auditor.db");
  const restored = await estate.serve(config, [], { env });
  await restored.browser.open(link.pathname);
  expect((await restored.browser.open("/trail")).text).toContain("Ended the snooze of shop/old");
});

test("a second process on the folder is refused, even while the first is suspended, and so is a port in use", async () => {
  const estate = await estateWith(() => {});
  const first = await estate.serve(EAGER);
  const again = (...flags) => estate.cli(["serve", ...flags]);

  first.child.kill("SIGSTOP");
  expect(await again("--data", estate.data, "--port", "0")).toMatchObject({
    status: 2,
    stderr: expect.stringContaining("another pv-auditor serve is using"),
  });
  first.child.kill("SIGCONT");
  expect(await again("--data", "other", "--port", new URL(first.origin).port)).toMatchObject({
    status: 2,
    stderr: expect.stringContaining("it is in use"),
  });
  expect((await fetch(`${first.origin}/healthz`)).status).toBe(200);
});

test.each([
  [["--host", "0.0.0.0"], "Pass --url"],
  [["--url", "http://storage.example.com"], "an https:// address with no path"],
  [["--context", "nowhere"], "no usable context named nowhere"],
  [{ serve: { signingKey: "env:AWS_ACCESS_KEY_ID" } }, "serve.signingKey: every signing key needs 32 characters"],
  [{ alerts: { slack: "env:UNSET" } }, "env:UNSET could not be read"],
  [{ clusters: [{ name: "here", inCluster: true }] }, "cluster here: inCluster needs a pod"],
])("%j is refused before anything is made", async (given, why) => {
  const { cli, write, data } = await estateWith(() => {});
  const flags = Array.isArray(given) ? given : ["--config", write("config.json", given)];

  expect(await cli(["serve", "--data", data, "--port", "0", ...flags])).toMatchObject({
    status: 2,
    stderr: expect.stringContaining(why),
  });
  expect(existsSync(data)).toBe(false);
});

test("under another account's credentials nothing is called resolved or deleted", async () => {
  const estate = await estateWith((s) => s.orphan("shop/gone"));
  const { server, store, diskDeletedBy } = estate.cloud;
  const first = await estate.serve(EAGER);
  await soon(estate.told).toHaveLength(1);
  server.intercept = (call, proceed) => (diskDeletedBy(call) ? first.stop("SIGKILL").then(() => "reset") : proceed());
  await (await first.browser.open(linkIn(estate.slack.received[0]))).submit(/^Approve: snapshot/);
  await first.exited;
  server.intercept = undefined;

  server.roles.set("stranger", "arn:aws:iam::999999999999:role/stranger");
  const second = await estate.serve(EAGER, [], { env: { AWS_ACCESS_KEY_ID: "stranger" } });
  await soon(() => second.audits()[0]?.gaps.join()).toContain("these credentials are for 999999999999");
  await soon(estate.told).toHaveLength(2);
  await second.stop();
  expect(estate.told().join()).toEqual(expect.not.stringMatching(/resolved|Deleted/));
  expect(store.disks.has(estate.made.VolumeId)).toBe(true);
});

test("a folder is not carried over to whichever context has become current", async () => {
  const estate = await estateWith(() => {});
  const first = await estate.serve(EAGER);
  await soon(first.audits).not.toEqual([]);
  await first.stop();
  estate.write("kubeconfig", kubeconfigFor({ staging: estate.cluster }));

  await expect(estate.serve(EAGER)).rejects.toThrow("holds earlier audits of prod, but your current kubeconfig");
});

test("a link that went to a log while actions were off cannot act once they are on", async () => {
  const estate = await estateWith((s) => s.released("shop/old"));
  const first = await estate.serve({ ...EAGER, actions: {} });
  await first.stop();

  const second = await estate.serve(EAGER);
  const dashboard = await second.browser.open(new URL(first.link).pathname);
  expect(dashboard.status).toBe(200);
  expect(dashboard.text).toEqual(expect.not.stringContaining("Pause all actions"));
  const { stdout } = await estate.cli(["link", "--data", estate.data]);
  expect((await second.browser.open(stdout.trim())).text).toContain("Pause all actions");
});
