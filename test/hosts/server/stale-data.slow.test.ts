import { execFileSync } from "node:child_process";
import { cpSync, mkdirSync, renameSync, rmSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { openDatabase } from "../../../shared/hosts/server/database.ts";
import { recordHeartbeat } from "../../../shared/hosts/server/stale-data.ts";
import { SqliteTable } from "../../../shared/hosts/server/table.ts";
import { storeIn } from "../../../shared/store/store.ts";
import { DAY, HOUR } from "../../../shared/util/time.ts";
import { EAGER, estateWith, linkIn, soon, textOf } from "../../support/serve.ts";

const CONFIG = { ...EAGER, actions: { ...EAGER.actions, hold: "1h" } };

/** A running serve, with one approved delete that is on hold. */
async function withDeleteOnHold() {
  const estate = await estateWith((s) => s.released("shop/old"));
  const served = await estate.serve(CONFIG);
  await soon(estate.told).toHaveLength(1);
  const page = await (await served.browser.open(linkIn(estate.slack.received[0]))).submit(/^Approve/);
  return { estate, served, page };
}

/** Starts serve two hours later by its own clock, when the hold is over. */
async function serveAfterTheHold(estate) {
  const clock = estate.write("clock.cjs", `const { now } = Date; Date.now = () => now() + ${2 * HOUR};`);
  const served = await estate.serve(CONFIG, [], { env: { NODE_OPTIONS: `--require ${clock}` } });
  await served.browser.open((await estate.cli(["link", "--data", estate.data, "--expires", "1d"])).stdout);
  await soon(served.audits).not.toHaveLength(0);
  return served;
}

async function onStoppedData({ data }, work) {
  const file = join(data, "pv-auditor.db");
  const { database } = openDatabase(file);
  const result = await work(new SqliteTable(database, file));
  database.close();
  return result;
}

test("a backup opens with actions paused and says why, so a delete that was cancelled since does not run", async () => {
  const { estate, served, page } = await withDeleteOnHold();
  await estate.cli(["backup", "backup.db", "--data", estate.data]);
  await page.submit("Cancel");
  await served.stop();
  rmSync(estate.data, { recursive: true });
  mkdirSync(estate.data);
  renameSync(join(estate.folder, "backup.db"), join(estate.data, "pv-auditor.db"));

  // The pause must also outlast the start that noticed the backup.
  await (await estate.serve(CONFIG)).stop();
  const restored = await serveAfterTheHold(estate);
  const why = "paused, because pv-auditor was started on a backup or a copy of its data";
  const action = await restored.browser.open((await restored.browser.open("/trail")).href("Delete shop/old in prod"));

  expect(restored.stdout).toContain(why);
  expect(action.text).toContain(why);
  expect((await restored.browser.open("/trail")).text).toContain(
    "because pv-auditor started on a backup or a copy of its data",
  );
  expect((await restored.browser.open("/")).text).toContain(why);
  await action.submit("Cancel");
  await (await restored.browser.open("/")).submit("Resume actions");
  await soon(() => textOf(action)).toContain("It was cancelled");
  expect(estate.changes()).toEqual([]);
});

test("a copy of the data folder is paused too, and its delete goes on only once a person resumes", async () => {
  const { estate, served } = await withDeleteOnHold();
  await served.stop();
  renameSync(estate.data, `${estate.data}-original`);
  cpSync(`${estate.data}-original`, estate.data, { recursive: true });
  const copy = await serveAfterTheHold(estate);

  expect(copy.stdout).toContain("a backup or a copy of its data");
  expect(estate.changes()).toEqual([]);
  await (await copy.browser.open("/")).submit("Resume actions");
  await soon(() => estate.cloud.store.disks.has(estate.made.id)).toBe(false);
});

test("the same file is paused only if it is old and a delete is waiting, as in a restored volume snapshot", async () => {
  const { estate, served, page } = await withDeleteOnHold();
  await served.stop();
  const atOnce = await estate.serve(CONFIG);
  await atOnce.stop();
  const later = await serveAfterTheHold(estate);

  expect(atOnce.stdout).not.toContain("paused");
  expect(later.stdout).toContain("it was down, or its own disk was restored");
  expect(estate.changes()).toEqual([]);

  await (await later.browser.open(new URL(page.url).pathname)).submit("Cancel");
  await (await later.browser.open("/")).submit("Resume actions");
  await later.stop();
  await onStoppedData(estate, (table) => recordHeartbeat(table, Date.now() - DAY));
  expect((await estate.serve(CONFIG)).stdout).not.toContain("paused");
});

test("a cancel that cannot be saved says so, and is saved when there is room", async () => {
  const { estate, served, page } = await withDeleteOnHold();
  await served.browser.open((await estate.cli(["link", "--data", estate.data])).stdout);
  const limitFileSize = (bytes) => execFileSync("prlimit", ["--pid", `${served.child.pid}`, `--fsize=${bytes}:`]);
  limitFileSize(1);
  const refused = await page.submit("Cancel");
  const notPaused = await (await served.browser.open("/")).submit("Pause all actions");

  expect(refused.status).toBe(503);
  expect(refused.text).toMatch(/not saved yet.*If pv-auditor restarts before then, the approval still stands/);
  expect(notPaused.text).toMatch(/Actions were not paused.*every approval still stands/);
  expect((await served.browser.open("/")).text).toContain("Nothing can be saved");
  limitFileSize("unlimited");
  await soon(() => textOf(page)).toContain("It was cancelled by the holder");
  await served.stop();
  const rows = await onStoppedData(estate, (table) => storeIn(table, Date.now).actions.due(Date.now() + DAY));
  expect(rows.filter(({ state }) => state !== "cancelled")).toEqual([]);
  expect(estate.changes()).toEqual([]);
});
