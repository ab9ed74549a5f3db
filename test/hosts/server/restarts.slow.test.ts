import { mkdirSync, rmSync } from "node:fs";
import { get } from "node:http";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { kubeconfigFor } from "../../../sandbox/environment.ts";
import { Scene } from "../../../sandbox/scene.ts";
import { failure, KubernetesStandIn } from "../../../sandbox/stand-ins/kubernetes.ts";
import { DAY, formatDay } from "../../../shared/util/time.ts";
import { EAGER, estateWith, soon } from "../../support/serve.ts";

const folderOf = ({ stdout }) => stdout.match(/Data is kept in (.*)/)[1];

async function auditOnce(estate, ...args) {
  const served = await estate.serve(...args);
  await soon(served.audits).not.toEqual([]);
  await served.stop();
  return served;
}

test("audits go on once a clock that was a day ahead is corrected, with or without a restart", async () => {
  const estate = await estateWith((s) => ["a", "b"].map((name) => s.bound(`shop/${name}`)));
  estate.cluster.state.provisioner = ({ spec }) => estate.cloud.store.disks.delete(spec.csi.volumeHandle);
  const clock = `import { existsSync } from "node:fs";
    const { now } = Date;
    Date.now = () => now() + (existsSync("ahead") ? ${DAY} : 0);`;
  const options = { env: { NODE_OPTIONS: `--import=${estate.write("clock.mjs", clock)}` } };
  const leaksSeenBy = (served) => () => served.audits().at(-1)?.totals.leak.count;
  const ahead = estate.write("ahead", "");
  await auditOnce(estate, EAGER, [], options);
  rmSync(ahead);
  const served = await estate.serve(EAGER, [], options);
  await soon(leaksSeenBy(served)).toBe(2);

  estate.write("ahead", "");
  estate.cluster.state.remove(estate.made[0].claim);
  await soon(leaksSeenBy(served)).toBe(1);
  rmSync(ahead);
  estate.cluster.state.remove(estate.made[1].claim);
  await soon(leaksSeenBy(served)).toBe(0);
  const { stdout } = await estate.cli(["link", "--data", estate.data]);
  await soon(async () => (await served.browser.open(stdout.trim())).text).toContain(`audited ${formatDay(Date.now())}`);
});

test("link, backup and unsnooze find the folder that serve uses, with a config and with none", async () => {
  const estate = await estateWith(() => {});
  const cli = (...args) => estate.cli(args, { env: { HOME: estate.folder } });
  expect(await cli("link")).toMatchObject({
    status: 2,
    stderr: expect.stringContaining("no pv-auditor serve is running"),
  });

  for (const [at, flags] of [[], ["--config", estate.write("pv-auditor.yaml", {})]].entries()) {
    const served = await estate.serve(undefined, flags);
    expect((await served.browser.open((await cli("link")).stdout.trim())).status).toBe(200);
    expect(await cli("backup", `copy-${at}.db`)).toMatchObject({ status: 0 });
    expect(await cli("link", ...flags, "--data", folderOf(served))).toMatchObject({ status: 0 });
    expect((await cli("unsnooze", "shop/a", ...flags)).stderr).toContain("no snoozed finding");
    await served.stop();
  }
});

test("history follows a cluster to a new port, is not given to another cluster, and is pointed to after --config", async () => {
  const estate = await estateWith(() => {});
  const [moved, other] = await Promise.all([new KubernetesStandIn().start(), new KubernetesStandIn().start()]);
  onTestFinished(() => Promise.all([moved.stop(), other.stop()]));
  moved.state = estate.cluster.state;
  other.state.load(new Scene("other").objects);
  const first = folderOf(await auditOnce(estate));

  estate.write("kubeconfig", kubeconfigFor({ prod: moved }));
  moved.intercept = () => failure(401, "Unauthorized");
  await expect(estate.serve()).rejects.toThrow(`the history in ${first}`);
  moved.intercept = undefined;
  expect(folderOf(await auditOnce(estate))).toBe(first);
  expect((await auditOnce(estate, undefined, ["--config", estate.write("a.yaml", {})])).stdout).toContain(
    `Earlier history may be in ${first}`,
  );

  estate.write("kubeconfig", kubeconfigFor({ prod: other }));
  expect(folderOf(await auditOnce(estate))).not.toBe(first);
});

test("a folder that holds only a backup is refused, with the name to give the file", async () => {
  const estate = await estateWith(() => {});
  const served = await estate.serve(EAGER);
  mkdirSync(join(estate.folder, "restored"));
  await estate.cli(["backup", "restored/backup.db", "--data", estate.data]);
  await served.stop();

  await expect(estate.serve(undefined, ["--data", "restored"])).rejects.toThrow(
    /backup\.db holds.*pv-auditor\.db.*rename/,
  );
});

test("two servers on one machine keep their own sessions, and a wrong address leads to the right one", async () => {
  const estate = await estateWith(() => {});
  const servers = [await estate.serve(), await estate.serve(undefined, ["--data", "second"])];
  const signIns = await Promise.all(servers.map(({ link }) => fetch(link, { redirect: "manual" })));
  // A browser keeps one cookie of each name for a host, whatever the port.
  const jar = new Map(signIns.map(({ headers }) => headers.getSetCookie()[0].split(";")[0].split("=")));
  const cookie = [...jar].map((pair) => pair.join("=")).join("; ");
  for (const { origin } of servers) expect((await fetch(origin, { headers: { cookie } })).status).toBe(200);

  const url = "http://127.0.0.1:8080";
  const { origin } = await estate.serve({ serve: { url } });
  const locationFor = (host) =>
    new Promise((resolve) =>
      get(`${origin}/findings`, { headers: { host } }, (answer) => resolve(answer.resume().headers.location)),
    );
  expect(await locationFor("localhost:8080")).toBe(`${url}/findings`);
  expect(await locationFor("pv-auditor.storage.svc:8080")).toBeUndefined();
  const refused = await fetch(`${origin}/batches`, { method: "POST", headers: { origin: "http://localhost:9999" } });
  expect(await refused.text()).toContain(`which are at ${url}`);
});
